-- name: ReadableJobs
SELECT j.message_id, j.state,
       (SELECT (SELECT handle FROM identities WHERE id = a.owner_id) || '/' || handle
        FROM accounts a
        WHERE id = coalesce(j.done_by, j.worker_id) AND j.state IN ('held', 'done')) AS worker_name
FROM {{me}}, unnest(:ids::uuid[]) AS named (id),
     LATERAL (SELECT * FROM jobs WHERE message_id = named.id OFFSET 0) j,
     LATERAL (SELECT * FROM channels WHERE id = j.channel_id OFFSET 0) c
WHERE {{participates}};
