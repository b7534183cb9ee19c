-- name: NoteDue
INSERT INTO due_notices AS n (agent_id, kind, due_at)
SELECT id, :kind::text, now() + :gather::interval FROM unnest(:agent_ids::uuid[]) AS id ORDER BY id
ON CONFLICT (tenant_id, agent_id, kind) DO UPDATE
SET due_at = greatest(excluded.due_at, n.told_at + :between::interval) WHERE n.due_at IS NULL;

-- name: TakeDue
WITH taken AS (
    UPDATE due_notices SET due_at = NULL, told_at = now()
    WHERE tenant_id = current_tenant() AND due_at <= now() + :gather::interval AND now() >= (
        SELECT min(due_at) FROM due_notices WHERE tenant_id = current_tenant() AND due_at IS NOT NULL
    )
    RETURNING agent_id, kind
)
SELECT taken.kind, a.owner_id, (SELECT handle FROM identities WHERE id = a.owner_id) AS owner_handle,
       array_agg(a.handle ORDER BY a.handle) AS agent_handles,
       array_agg(latest.error ORDER BY a.handle) AS errors
FROM taken,
     LATERAL (
         SELECT handle, coalesce(owner_id, id) AS owner_id FROM accounts
         WHERE id = taken.agent_id AND kind IN ('agent', 'user') OFFSET 0
     ) a,
     LATERAL (
         (SELECT CASE WHEN cancelled THEN '' ELSE coalesce(reason, error, '') END AS error FROM retries
          WHERE agent_id = taken.agent_id AND NOT discarded AND taken.kind <> 'refused'
            AND (parked_at IS NOT NULL) = (taken.kind = 'parked')
            AND (parked_at IS NOT NULL OR {{has_failed}})
          ORDER BY coalesce(parked_at, retry_at) DESC NULLS LAST LIMIT 1)
         UNION ALL
         (SELECT refusal FROM scheduled_posts
          WHERE author_id = taken.agent_id AND refusal IS NOT NULL AND taken.kind = 'refused' LIMIT 1)
         UNION ALL
         (SELECT job_error FROM turns
          WHERE agent_id = taken.agent_id AND failures > 0 AND job_error IS NOT NULL AND taken.kind = 'ill')
         LIMIT 1
     ) latest
GROUP BY taken.kind, a.owner_id;
