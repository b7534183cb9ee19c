-- name: OpenRequest
INSERT INTO requests (message_id, channel_id, requester_id, recipient_id, deadline)
SELECT :id::uuid, c.id, :caller_id::uuid, peer.id, to_timestamp(:deadline_ms::bigint / 1000.0)
FROM (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c
     LEFT JOIN LATERAL (
         SELECT id, kind FROM accounts
         WHERE id = (ARRAY[c.dm_high_id, c.dm_low_id])[
             array_position(ARRAY[c.dm_low_id, c.dm_high_id], :caller_id::uuid)
         ] OFFSET 0
     ) peer ON true
WHERE peer.kind = 'agent' OR c.is_queue;

-- name: RequestStandings
-- An ack that is seen here came after its replies, which are then routed or on their way.
WITH asked AS MATERIALIZED (
    SELECT r.*, coalesce(r.recipient_id, j.done_by, j.worker_id) AS agent_id, j.state AS job_state,
           j.error AS job_error
    FROM {{me}}, unnest(:ids::uuid[]) AS named (id),
         LATERAL (SELECT * FROM requests WHERE message_id = named.id OFFSET 0) r
         LEFT JOIN LATERAL (SELECT * FROM jobs WHERE message_id = r.message_id OFFSET 0) j ON true,
         LATERAL (SELECT * FROM channels WHERE id = r.channel_id OFFSET 0) c
    WHERE (r.requester_id = me.id OR NOT :only_own::boolean) AND {{participates}}
),
replying AS MATERIALIZED (
    SELECT channel_id, agent_id
    FROM (
        SELECT DISTINCT channel_id, agent_id FROM asked
        WHERE state IS NULL AND coalesce(job_state, 'done') = 'done'
    ) pair
    WHERE agent_id = ANY (ARRAY(
        SELECT (SELECT author_id FROM messages WHERE id = u.message_id) FROM unrouted u
        WHERE channel_id = pair.channel_id
        UNION ALL
        SELECT author_id FROM streaming_posts
        WHERE author_id = pair.agent_id AND ARRAY[channel_id] = ARRAY[pair.channel_id]
        UNION ALL
        SELECT author_id FROM paused_posts
        WHERE tenant_id = current_tenant() AND ARRAY[channel_id] = ARRAY[pair.channel_id]
    ))
)
SELECT r.message_id, r.requester_id, r.agent_id, r.reply_id, r.reply_ids::text[], r.state, r.reason,
       {{reply_stands}} AS reply_stands,
       extract(epoch FROM r.deadline - clock_timestamp())::float8 AS seconds_left,
       (r.channel_id, r.agent_id) IN (TABLE replying) AS replies_are_coming,
       CASE WHEN r.job_state IS NULL THEN mail.parked_for
            WHEN r.job_state IN ('parked', 'rejected', 'discarded') THEN r.job_error END AS parked_for,
       mail.is_done AND coalesce(r.job_state, 'done') = 'done' AS is_done
FROM asked r
LEFT JOIN LATERAL (
    SELECT (SELECT coalesce(reason, error, '') FROM retries
            WHERE agent_id = agent.id AND channel_id = l.channel_id AND position = l.position
              AND num_nulls(parked_at) = 0) AS parked_for,
           ({{is_owed}}
            OR (SELECT outcome IS NULL AND l.message_id = ANY (taken) FROM turns
                WHERE agent_id = agent.id)
            OR (SELECT positions @> l.position FROM missed_mail
                WHERE channel_id = l.channel_id AND span = l.position / 1024 AND agent_id = agent.id)
           ) IS NOT TRUE AS is_done
    FROM (SELECT r.agent_id AS id) agent,
         (SELECT * FROM channel_log WHERE message_id = r.message_id OFFSET 0) l
    WHERE r.state IS NULL
) mail ON true;

-- name: RepliedRequests
SELECT r.requester_id, array_agg(r.message_id::text) AS ids
FROM unnest(:positions::bigint[]) AS expired (position),
     LATERAL (
         SELECT message_id FROM channel_log
         WHERE channel_id = :channel_id::uuid AND position = expired.position OFFSET 0
     ) l,
     LATERAL (SELECT * FROM requests WHERE message_id = l.message_id OFFSET 0) r
WHERE r.state IS NULL AND r.reply_id IS NOT NULL
GROUP BY r.requester_id;

-- name: Record
-- An upsert, to take its locks in order. It leaves out one that has changed since it was judged.
INSERT INTO requests AS r (
    message_id, channel_id, requester_id, recipient_id, deadline, reply_id, state, reason
)
SELECT judged.id, stored.channel_id, stored.requester_id, stored.recipient_id, stored.deadline,
       judged.reply_id, judged.state, judged.reason
FROM json_to_recordset(:outcomes::json) AS judged (id uuid, reply_id uuid, state text, reason text),
     LATERAL (SELECT * FROM requests WHERE message_id = judged.id OFFSET 0) stored
ORDER BY judged.id
ON CONFLICT (message_id, tenant_id) DO UPDATE SET state = excluded.state, reason = excluded.reason
WHERE r.state IS NULL AND r.reply_id IS NOT DISTINCT FROM excluded.reply_id
RETURNING r.message_id;

-- name: Answers
-- A paused agent is handed nothing.
SELECT m.asked_id, {{message_columns}}
FROM (
    SELECT asked.id AS asked_id, stored.*,
           sum(octet_length(body)) OVER (ORDER BY asked.id) - octet_length(body) AS bytes_before
    FROM unnest(:ids::uuid[]) AS asked (id)
    LEFT JOIN LATERAL (SELECT * FROM messages WHERE id = asked.id OFFSET 0) stored ON true
) m
WHERE coalesce(m.bytes_before, 0) < :bytes::bigint
  AND NOT (SELECT paused FROM accounts WHERE id = :caller_id::uuid);

-- name: TakeAnswers
-- Unlike an ack it adds no hop, or requests made one after another would pass for a loop.
WITH settling AS MATERIALIZED (
    SELECT :agent_id::uuid AS agent_id, l.channel_id,
           range_agg(int8range(l.position, l.position + 1)) AS positions
    FROM unnest(:ids::uuid[]) AS named (id),
         LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
    GROUP BY l.channel_id
),
{{settle_mail}}
DELETE FROM retries WHERE ctid = ANY ({{settling_retries}}) AND parked_at IS NULL;
