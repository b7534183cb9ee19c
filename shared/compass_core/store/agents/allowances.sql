-- name: RequestAllowance
UPDATE accounts
SET spawn_requested = :most::integer,
    spawn_approved = CASE WHEN :approved::boolean THEN :most::integer ELSE spawn_approved END
WHERE id = :id::uuid;

-- name: ApproveAllowance
UPDATE accounts SET spawn_approved = :most::integer WHERE id = :id::uuid;

-- name: AllowanceOfAgent
SELECT {{allowance_columns}} FROM accounts a WHERE a.id = :id::uuid AND a.owner_id IS NOT NULL;

-- name: Allowances
SELECT {{allowance_columns}}
FROM accounts a
WHERE a.tenant_id = current_tenant() AND a.spawn_requested IS NOT NULL AND a.id > :after::uuid
  AND (:everyone::boolean OR a.owner_id = :owner_id::uuid)
ORDER BY a.id LIMIT :most::bigint;
