-- name: Ack
-- Each group of ids becomes ranges once, however many agents ack it.
WITH lanes AS MATERIALIZED (
    SELECT agent_id, acked.*
    FROM json_to_recordset(:acks::json) AS acks (agent_ids uuid[], turn_ids uuid[], message_ids uuid[]),
         LATERAL (
             SELECT l.channel_id, range_agg(int8range(l.position, l.position + 1)) AS positions,
                    max(l.hops) AS hops,
                    CASE WHEN (SELECT is_queue FROM channels WHERE id = l.channel_id)
                         THEN array_agg(named.id) END AS ids_in_queue
             FROM unnest(acks.message_ids) AS named (id),
                  LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
             GROUP BY l.channel_id
         ) acked,
         unnest(acks.agent_ids, acks.turn_ids) AS acker (agent_id, turn_id)
    WHERE turn_id IS NULL
       OR (SELECT id = turn_id AND outcome = 'done' FROM turns WHERE agent_id = acker.agent_id)
),
settling AS MATERIALIZED (
    SELECT agent_id, channel_id, range_agg(positions) AS positions, max(hops) AS hops
    FROM lanes GROUP BY agent_id, channel_id
),
acked_in_queues AS (
    SELECT agent_id, unnest(ids_in_queue) AS message_id FROM lanes WHERE ids_in_queue IS NOT NULL
),
{{ack_mail}}
SELECT {{access_version}};

-- name: AccessVersion
SELECT {{access_version}};

-- name: BeginTurns
INSERT INTO turns (agent_id, id, taken, expires_at, on_stream)
SELECT turn.agent_id, turn.id, {{taken_if_owed}},
       now() + change.lease_seconds * interval '1 second', turn.epoch IS NOT NULL
FROM {{turn_changes}}
WHERE (turn.epoch IS NULL OR turn.epoch = (SELECT epoch FROM readers WHERE agent_id = turn.agent_id))
  AND (:counted_too::boolean OR NOT (SELECT {{has_turn_limit}} FROM (SELECT turn.agent_id) a (id)))
ORDER BY turn.agent_id
ON CONFLICT (agent_id, tenant_id) DO UPDATE
SET id = excluded.id, taken = excluded.taken, began_at = now(), expires_at = excluded.expires_at,
    on_stream = excluded.on_stream, outcome = NULL
RETURNING agent_id;

-- name: RenewTurnsIfCurrent
INSERT INTO turns (agent_id, id, taken, expires_at)
SELECT turn.agent_id, turn.id, {{taken_if_owed}},
       now() + change.lease_seconds * interval '1 second'
FROM {{turn_changes}}
WHERE turn.id = (SELECT id FROM turns WHERE agent_id = turn.agent_id)
ORDER BY turn.agent_id
ON CONFLICT (agent_id, tenant_id) DO UPDATE
SET expires_at = excluded.expires_at,
    -- Capped, or renewals could grow the row for ever. What is left out still comes again.
    -- Sorted, as `ends_plainly` compares it.
    taken = ARRAY(SELECT DISTINCT unnest(turns.taken || excluded.taken) ORDER BY 1 LIMIT 10000)
WHERE turns.id = excluded.id AND turns.outcome IS NULL AND turns.expires_at > now()
RETURNING agent_id;

-- name: EndTurnsIfCurrent
-- A turn past its lease can only lapse.
UPDATE turns SET outcome = :outcome::text, expires_at = least(expires_at, now())
WHERE {{turn_to_end}} AND (expires_at <= now()) = (:outcome::text = 'lapsed')
RETURNING agent_id, {{ends_plainly}} AS is_plain;

-- name: EndPlainTurns
UPDATE turns SET outcome = 'done', expires_at = now()
WHERE {{turn_to_end}} AND expires_at > now() AND {{ends_plainly}}
  AND (SELECT true FROM streaming_posts WHERE author_id = turns.agent_id LIMIT 1) IS NULL
RETURNING agent_id;

-- name: OpenTurns
SELECT agent_id, id, began_at FROM turns
WHERE agent_id = ANY (:agent_ids::uuid[]) AND outcome IS NULL;
