-- name: Ack
-- Each group of ids becomes ranges once, however many agents ack it.
WITH settling AS MATERIALIZED (
    SELECT agent_id, acked.channel_id, range_agg(acked.positions) AS positions,
           max(acked.hops) AS hops
    FROM json_to_recordset(:acks::json) AS acks (agent_ids uuid[], message_ids uuid[]),
         LATERAL (
             SELECT l.channel_id, range_agg(int8range(l.position, l.position + 1)) AS positions,
                    max(l.hops) AS hops
             FROM unnest(acks.message_ids) AS named (id),
                  LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
             GROUP BY l.channel_id
         ) acked,
         unnest(acks.agent_ids) AS agent_id
    GROUP BY agent_id, acked.channel_id
),
{{settle_mail}},
-- One that is being updated is missed, and at worst comes again.
retried AS (
    DELETE FROM retries WHERE ctid = ANY ({{settling_retries}}) AND NOT discarded
    RETURNING agent_id, channel_id, owed_as
),
deepest AS (
    -- Only of the lanes in which something was settled just now: a repeated ack does nothing.
    SELECT agent_id, max(hops) AS hops, bool_or(is_steer) AS has_steer
    FROM (
        SELECT agent_id, channel_id, max(hops) AS hops, bool_or(is_steer) AS is_steer FROM (
            SELECT agent_id, channel_id, hops, false AS is_steer FROM settling
            UNION ALL SELECT agent_id, channel_id, NULL, is_steer FROM settled
            UNION ALL SELECT agent_id, channel_id, NULL, owed_as = 'steer' FROM retried
                      WHERE owed_as IS NOT NULL
        ) both_sides
        GROUP BY agent_id, channel_id HAVING count(*) > 1
    ) lanes
    GROUP BY agent_id
),
deepened AS (
    INSERT INTO depths (agent_id, hops)
    SELECT agent_id, hops FROM deepest d
    WHERE hops IS DISTINCT FROM (SELECT hops FROM depths WHERE agent_id = d.agent_id)
       -- The time shows that a steer was read in the open turn.
       OR has_steer
    ORDER BY agent_id
    ON CONFLICT (agent_id, tenant_id) DO UPDATE SET hops = excluded.hops, changed_at = now()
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
    RETURNING agent_id AS id, CASE WHEN :failed THEN taken END AS suspects, began_at
),
retried AS (
    INSERT INTO retries AS r (agent_id, channel_id, position, attempts)
    SELECT agent.id, l.channel_id, l.position,
           -- An agent cannot renew its lease while no API node is up.
           (cardinality(agent.suspects) = 1 AND (
               :outcome::text <> 'lapsed' OR agent.began_at >= :serving_since::timestamptz
           ) IS TRUE)::integer
    FROM ended agent,
         unnest(agent.suspects) AS suspect (id),
         LATERAL (SELECT * FROM channel_log WHERE message_id = suspect.id OFFSET 0) l
    WHERE {{is_owed}}
    ON CONFLICT (agent_id, channel_id, position, tenant_id) DO UPDATE
    SET attempts = r.attempts + 1,
        parked_at = CASE WHEN r.attempts + 1 >= :most_attempts::integer THEN now() END
    WHERE excluded.attempts = 1 AND r.parked_at IS NULL
    RETURNING agent_id, parked_at
)
SELECT id, id IN (SELECT agent_id FROM retried WHERE parked_at IS NOT NULL) AS parked FROM ended;

-- name: ServingSince
SELECT min(alive_since) FROM api_nodes WHERE alive_until > now();

-- name: ForgiveFailures
UPDATE turns SET failures = 0, retry_at = now() WHERE agent_id = ANY (:agent_ids::uuid[]);

-- name: OpenTurns
SELECT agent_id, id, began_at FROM turns
WHERE agent_id = ANY (:agent_ids::uuid[]) AND outcome IS NULL;
