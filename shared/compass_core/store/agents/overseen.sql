-- name: LockTreeOf
SELECT FROM accounts WHERE id = (SELECT owner_id FROM accounts WHERE id = :agent_id::uuid)
FOR NO KEY UPDATE;

-- name: LockOwners
SELECT id FROM accounts
WHERE id = ANY (:owner_id::uuid || ARRAY(
    SELECT id FROM accounts WHERE :is_admin::boolean AND tenant_id = current_tenant() AND kind = 'user'
))
ORDER BY id FOR NO KEY UPDATE;

-- name: AgentsOf
SELECT id FROM accounts WHERE owner_id = ANY (:owner_ids::uuid[]);

-- name: IsOverseen
SELECT :is_admin::boolean OR owner_id = :owner_id::uuid FROM accounts WHERE id = :agent_id::uuid;
