-- name: LockLimitsOn
SELECT FROM limits WHERE agent_id = :id::uuid ORDER BY kind FOR UPDATE;

-- name: ClearLimits
DELETE FROM limits WHERE agent_id = :id::uuid AND kind = ANY (:kinds::text[]);

-- name: SetLimit
-- A new one starts from what was reported in the last period. A changed one keeps its count.
INSERT INTO limits AS l (agent_id, kind, amount, period, used, ends_at)
SELECT :id::uuid, :kind::text, :amount::numeric, :period::interval,
       coalesce(sum(CASE WHEN :kind::text = 'cost' THEN cost_usd ELSE input_tokens + output_tokens END), 0),
       min(at) + :period::interval
FROM usage_reports
WHERE :kind::text IN ('tokens', 'cost')
  AND tenant_id = current_tenant() AND id >= :first_id::uuid AND :id::uuid = ANY (lineage)
ON CONFLICT (agent_id, kind, tenant_id) DO UPDATE
SET amount = excluded.amount, period = excluded.period, due_percent = 0, warned_at = NULL, alarmed_at = NULL,
    used = CASE WHEN l.ends_at > now() AND l.ends_at - l.period + excluded.period > now() THEN l.used ELSE 0 END,
    ends_at = CASE WHEN l.ends_at > now() THEN l.ends_at - l.period + excluded.period END
WHERE (l.amount, l.period) <> (excluded.amount, excluded.period);

-- name: LimitsOverAgent
SELECT {{limit_columns}} FROM limits_over(:id::uuid) l ORDER BY is_reached DESC, name, kind;

-- name: LimitsOfWorkspace
SELECT {{limit_columns}} FROM limits l
WHERE tenant_id = current_tenant()
  AND (:is_admin::boolean OR (SELECT owner_id FROM accounts WHERE id = l.agent_id) = :owner_id::uuid)
ORDER BY is_reached DESC, name, kind LIMIT :most::bigint;
