-- name: SettleAnswered
WITH answered AS MATERIALIZED (
    SELECT answer.agent_id, answer.message_id, answer.in_quick_turn, l.channel_id, l.position, l.hops
    FROM json_to_recordset(:answers::json)
             AS answer (agent_id uuid, message_id uuid, request_id text, in_quick_turn boolean),
         LATERAL (SELECT * FROM channel_log WHERE message_id = answer.message_id OFFSET 0) l
    WHERE (SELECT true FROM messages
           WHERE author_id = answer.agent_id AND client_request_id = answer.request_id)
       -- Another worker was first.
       OR (SELECT true FROM messages
           WHERE id = (SELECT answer_id FROM jobs WHERE message_id = answer.message_id))
),
acked_in_queues AS (SELECT agent_id, message_id FROM answered),
settling AS MATERIALIZED (
    SELECT agent_id, channel_id, range_agg(int8range(position, position + 1)) AS positions,
           max(hops) AS hops
    FROM answered GROUP BY agent_id, channel_id
),
{{ack_mail}},
-- An answer, unlike an ack, takes a rejection back.
unrejected AS (
    DELETE FROM retries WHERE ctid = ANY ({{settling_retries}}) AND NOT discarded
        AND reason IS NOT NULL AND owed_as IS NOT NULL
)
SELECT DISTINCT agent_id FROM answered
WHERE NOT in_quick_turn
  AND (SELECT outcome IS NULL AND answered.message_id = ANY (taken) FROM turns
       WHERE agent_id = answered.agent_id) IS NOT TRUE;
