-- name: TakeRecord
DELETE FROM teams
WHERE owner_id = :owner_id::uuid AND name = :name::text AND tenant_id = current_tenant()
RETURNING record;

-- name: KeepRecord
INSERT INTO teams (owner_id, name, record) VALUES (:owner_id::uuid, :name::text, :record::jsonb);
