-- name: Reject
WITH {{put_aside_by_agent}}
INSERT INTO retries (agent_id, channel_id, position, parked_at, reason)
SELECT agent_id, channel_id, position, now(), :reason::text FROM put_aside
ON CONFLICT (agent_id, channel_id, position, tenant_id) DO UPDATE
SET parked_at = now(), reason = excluded.reason;

-- name: SettleParked
WITH moved AS (
    UPDATE retries location
    SET owed_as = CASE WHEN {{steer_owed}} THEN 'steer' ELSE 'deliver' END
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM retries
        WHERE tenant_id = current_tenant() AND parked_at IS NOT NULL AND owed_as IS NULL
          AND coalesce(agent_id = :agent_id::uuid, true) AND NOT (SELECT has_nodes_before_0007())
        LIMIT :most::integer FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING agent_id, channel_id, position
),
settling AS MATERIALIZED (
    SELECT agent_id, channel_id, range_agg(int8range(position, position + 1)) AS positions
    FROM moved GROUP BY agent_id, channel_id
),
{{settle_mail}}
SELECT (SELECT count(*) FROM moved), (SELECT count(*) FROM settled);

-- name: CountParked
SELECT count(*) FROM retries
WHERE tenant_id = current_tenant() AND agent_id = :agent_id::uuid
  AND parked_at IS NOT NULL AND NOT discarded;

-- name: ParkedMessages
SELECT r.*, a.handle AS agent_handle, l.message_id, {{participates}} AS is_readable
FROM {{me}},
     (
         SELECT * FROM retries r
         WHERE tenant_id = current_tenant() AND parked_at IS NOT NULL AND NOT discarded
           AND agent_id BETWEEN :agent_id::uuid AND :last_agent_id::uuid
           AND (agent_id, channel_id, position)
               > (:agent_id::uuid, :channel_id::uuid, :position::bigint)
           AND (SELECT owner_id = :caller_id::uuid FROM accounts WHERE id = r.agent_id)
         ORDER BY agent_id, channel_id, position LIMIT :most::bigint
     ) r,
     LATERAL (SELECT handle FROM accounts WHERE id = r.agent_id OFFSET 0) a,
     LATERAL (SELECT * FROM channels WHERE id = r.channel_id OFFSET 0) c,
     LATERAL (
         SELECT message_id FROM channel_log
         WHERE channel_id = r.channel_id AND position = r.position OFFSET 0
     ) l
ORDER BY r.agent_id, r.channel_id, r.position;

-- name: ReleaseParked
WITH expiring_again AS (
    INSERT INTO expirations AS e (channel_id, position)
    SELECT l.channel_id, l.position
    FROM unnest(:ids::uuid[]) AS named (id),
         LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
    WHERE (SELECT true FROM expirations WHERE channel_id = l.channel_id AND position = l.position)
    ORDER BY 1, 2
    ON CONFLICT (channel_id, position, tenant_id) DO UPDATE SET due_at = coalesce(e.due_at, now())
),
unparked AS (
    SELECT :agent_id::uuid AS agent_id, l.channel_id, l.position
    FROM unnest(:ids::uuid[]) AS named (id),
         LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
),
to_review AS ({{review_unparked_jobs}})
INSERT INTO retries AS r (agent_id, channel_id, position)
SELECT * FROM unparked l
WHERE (SELECT true FROM retries
       WHERE agent_id = :agent_id::uuid AND channel_id = l.channel_id AND position = l.position)
ON CONFLICT (agent_id, channel_id, position, tenant_id) DO UPDATE
SET discarded = :discard::boolean, parked_at = CASE WHEN :discard::boolean THEN r.parked_at END,
    cancelled = r.cancelled AND :discard::boolean,
    attempts = 0, reason = NULL, retry_at = NULL, most_together = 1, snoozed_at = NULL
WHERE r.parked_at IS NOT NULL AND NOT r.discarded;
