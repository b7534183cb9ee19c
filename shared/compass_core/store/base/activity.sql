-- name: RecordActivity
INSERT INTO activity (id, agent_id, owner_id, operation, outcome, status, count)
SELECT * FROM json_to_recordset(:attempts::json) AS attempt (
    id uuid, agent_id uuid, owner_id uuid, operation text, outcome text, status text, times integer
)
ON CONFLICT (tenant_id, id) DO UPDATE
SET outcome = excluded.outcome, status = excluded.status, count = excluded.count
RETURNING id;

-- name: ActivityOfWorkspace
SELECT {{activity_columns}} FROM activity a
WHERE a.tenant_id = :whose::uuid AND a.id < :before::uuid
ORDER BY a.id DESC LIMIT :most::bigint;

-- name: ActivityOfOwner
SELECT {{activity_columns}} FROM activity a
WHERE a.owner_id = :whose::uuid AND a.id < :before::uuid
ORDER BY a.id DESC LIMIT :most::bigint;

-- name: ActivityOfAgent
SELECT {{activity_columns}} FROM activity a
WHERE a.agent_id = :whose::uuid AND a.id < :before::uuid
ORDER BY a.id DESC LIMIT :most::bigint;

-- name: HasAccount
SELECT count(*) > 0 FROM accounts WHERE id = :id::uuid;

-- name: PruneActivity
DELETE FROM activity
WHERE tenant_id = current_tenant() AND at < now() - :age::interval AND id <= (
    SELECT id FROM (
        SELECT id FROM activity WHERE tenant_id = current_tenant() ORDER BY id LIMIT :most::bigint
    ) oldest
    ORDER BY id DESC LIMIT 1
);
