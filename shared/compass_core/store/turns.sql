-- name: Ack
-- Each group of ids becomes ranges once, however many agents ack it.
WITH settling AS MATERIALIZED (
    SELECT agent_id, acked.channel_id, range_agg(acked.positions) AS positions
    FROM json_to_recordset(:acks::json) AS acks (agent_ids uuid[], message_ids uuid[]),
         LATERAL (
             SELECT l.channel_id, range_agg(int8range(l.position, l.position + 1)) AS positions
             FROM unnest(acks.message_ids) AS named (id),
                  LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
             GROUP BY l.channel_id
         ) acked,
         unnest(acks.agent_ids) AS agent_id
    GROUP BY agent_id, acked.channel_id
),
delivers AS ({{settle_positions}}),
-- Rows of these two tables are never updated, so their addresses hold.
steered AS (
    DELETE FROM steers WHERE ctid = ANY (ARRAY(
        SELECT found.ctid FROM settling s, LATERAL (
            SELECT ctid FROM steers
            WHERE agent_id = s.agent_id AND channel_id = s.channel_id
              AND position >= lower(s.positions) AND position < upper(s.positions)
              AND s.positions @> position
            OFFSET 0
        ) found
    ))
),
retried AS (
    DELETE FROM retries WHERE ctid = ANY (ARRAY(
        SELECT found.ctid FROM settling s, LATERAL (
            SELECT ctid FROM retries
            WHERE agent_id = s.agent_id AND channel_id = s.channel_id AND s.positions @> position
            OFFSET 0
        ) found
    ))
)
SELECT {{access_version}};

-- name: BeginTurns
INSERT INTO turns (agent_id, id, taken, expires_at)
SELECT turn.agent_id, turn.id, change.taken, now() + change.lease_seconds * interval '1 second'
FROM {{turn_changes}}
WHERE turn.epoch IS NULL OR turn.epoch = (SELECT epoch FROM readers WHERE agent_id = turn.agent_id)
ORDER BY turn.agent_id
ON CONFLICT (agent_id, tenant_id) DO UPDATE
SET id = excluded.id, taken = excluded.taken, began_at = now(), expires_at = excluded.expires_at,
    outcome = NULL
RETURNING agent_id;

-- name: RenewTurnsIfCurrent
INSERT INTO turns (agent_id, id, taken, expires_at)
SELECT turn.agent_id, turn.id, change.taken, now() + change.lease_seconds * interval '1 second'
FROM {{turn_changes}}
WHERE turn.id = (SELECT id FROM turns WHERE agent_id = turn.agent_id)
ORDER BY turn.agent_id
ON CONFLICT (agent_id, tenant_id) DO UPDATE
SET expires_at = excluded.expires_at,
    -- Capped, or renewals could grow the row for ever. What is left out still comes again.
    taken = ARRAY(SELECT DISTINCT unnest(turns.taken || excluded.taken) LIMIT 10000)
WHERE turns.id = excluded.id AND turns.outcome IS NULL AND turns.expires_at > now()
RETURNING agent_id;

-- name: EndTurnsIfCurrent
-- A turn past its lease can only lapse. A failure backs off 1 s, doubling to 60 s.
WITH ended AS (
    UPDATE turns
    SET outcome = :outcome::text,
        failures = CASE WHEN :failed THEN failures + 1 WHEN :outcome::text = 'done' THEN 0
                        ELSE failures END,
        retry_at = CASE WHEN :failed
            THEN least(now(), expires_at) + least(2 ^ least(failures, 6), 60) * interval '1 second'
            ELSE retry_at END
    WHERE agent_id = ANY (:agent_ids::uuid[])
      AND id = (:turn_ids::jsonb ->> agent_id::text)::uuid
      AND outcome IS NULL
      AND (expires_at <= now()) = (:outcome::text = 'lapsed')
    RETURNING agent_id, CASE WHEN :failed THEN taken END AS suspects
),
retried AS (
    INSERT INTO retries (agent_id, channel_id, position)
    SELECT e.agent_id, l.channel_id, l.position
    FROM ended e,
         unnest(e.suspects) AS suspect (id),
         LATERAL (SELECT * FROM channel_log WHERE message_id = suspect.id OFFSET 0) l
    WHERE (SELECT NOT settled @> l.position FROM cursors
           WHERE agent_id = e.agent_id AND channel_id = l.channel_id)
       OR (SELECT true FROM steers
           WHERE agent_id = e.agent_id AND channel_id = l.channel_id AND position = l.position)
    ON CONFLICT DO NOTHING
)
SELECT agent_id FROM ended;

-- name: OpenTurns
SELECT agent_id, id FROM turns WHERE agent_id = ANY (:agent_ids::uuid[]) AND outcome IS NULL;
