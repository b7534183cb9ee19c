-- name: ReadableJobs
SELECT j.message_id, j.state,
       CASE WHEN j.state IN ('held', 'done') THEN (
           SELECT (SELECT handle FROM identities WHERE id = a.owner_id) || '/' || handle
           FROM accounts a WHERE id = j.agent_id
       ) END AS worker_name
FROM {{me}}, unnest(:ids::uuid[]) AS named (id),
     LATERAL (
         SELECT *, coalesce(done_by, worker_id) AS agent_id FROM jobs WHERE message_id = named.id OFFSET 0
     ) j,
     LATERAL (SELECT * FROM channels WHERE id = j.channel_id OFFSET 0) c
WHERE {{participates}};
