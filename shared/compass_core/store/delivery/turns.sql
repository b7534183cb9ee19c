-- name: Ack
-- Each group of ids becomes ranges once, however many agents ack it.
WITH settling AS MATERIALIZED (
    SELECT agent_id, acked.channel_id, range_agg(acked.positions) AS positions,
           max(acked.hops) AS hops
    FROM json_to_recordset(:acks::json) AS acks (agent_ids uuid[], turn_ids uuid[], message_ids uuid[]),
         LATERAL (
             SELECT l.channel_id, range_agg(int8range(l.position, l.position + 1)) AS positions,
                    max(l.hops) AS hops
             FROM unnest(acks.message_ids) AS named (id),
                  LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
             GROUP BY l.channel_id
         ) acked,
         unnest(acks.agent_ids, acks.turn_ids) AS acker (agent_id, turn_id)
    WHERE turn_id IS NULL
       OR (SELECT id = turn_id AND outcome = 'done' FROM turns WHERE agent_id = acker.agent_id)
    GROUP BY agent_id, acked.channel_id
),
{{settle_mail}},
-- One that is being updated is missed, and at worst comes again. A rejection outlasts an ack.
retried AS (
    DELETE FROM retries WHERE ctid = ANY ({{settling_retries}}) AND NOT discarded
        AND (reason IS NULL OR owed_as IS NULL)
    RETURNING agent_id, channel_id, owed_as
),
deepest AS (
    -- Only of the lanes in which something was settled just now: a repeated ack does nothing.
    SELECT DISTINCT ON (agent_id) agent_id, max(hops) AS hops, channel_id, range_agg(positions)
    FROM (
        SELECT agent_id, channel_id, hops, positions FROM settling
        UNION ALL SELECT agent_id, channel_id, NULL, NULL FROM settled
        UNION ALL SELECT agent_id, channel_id, NULL, NULL FROM retried WHERE owed_as IS NOT NULL
    ) both_sides
    GROUP BY agent_id, channel_id HAVING count(*) > 1
    ORDER BY agent_id, 2 DESC
),
deepened AS (
    -- A batch that was fetched stays whole while it is acked in parts.
    INSERT INTO depths AS d (agent_id, hops, channel_id, positions) TABLE deepest
    ON CONFLICT (agent_id, tenant_id) DO UPDATE
    SET hops = excluded.hops, channel_id = excluded.channel_id, changed_at = now(),
        positions = CASE WHEN d.channel_id = excluded.channel_id AND d.positions @> excluded.positions
                         THEN d.positions ELSE excluded.positions END
)
SELECT {{access_version}};

-- name: AccessVersion
SELECT {{access_version}};

-- name: BeginTurns
INSERT INTO turns (agent_id, id, taken, expires_at)
SELECT turn.agent_id, turn.id, {{taken_if_owed}},
       now() + change.lease_seconds * interval '1 second'
FROM {{turn_changes}}
WHERE turn.epoch IS NULL OR turn.epoch = (SELECT epoch FROM readers WHERE agent_id = turn.agent_id)
ORDER BY turn.agent_id
ON CONFLICT (agent_id, tenant_id) DO UPDATE
SET id = excluded.id, taken = excluded.taken, began_at = now(), expires_at = excluded.expires_at,
    outcome = NULL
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
