-- name: NotifiersOf
SELECT {{notifier_columns}} FROM notifiers
WHERE tenant_id = current_tenant() AND user_id = :user_id::uuid ORDER BY id;

-- name: SetNotifier
INSERT INTO notifiers (id, user_id, kinds, encrypted)
VALUES (:id::uuid, :user_id::uuid, :kinds::text[], :encrypted::bytea)
ON CONFLICT (tenant_id, id) DO UPDATE
SET kinds = excluded.kinds, encrypted = excluded.encrypted, attempts = 0, next_attempt_at = now()
RETURNING {{notifier_columns}};

-- name: RemoveNotifier
WITH removed AS (
    DELETE FROM notifiers WHERE tenant_id = current_tenant() AND id = :id::uuid AND user_id = :user_id::uuid
    RETURNING id
),
untold AS (DELETE FROM notifications WHERE notifier_id = (TABLE removed))
SELECT count(*) FROM removed;

-- name: WorkspacesWithNotifiers
SELECT * FROM workspaces_with_notifiers();

-- name: LockNotifiers
SELECT {{notifier_columns}} FROM notifiers WHERE tenant_id = current_tenant() ORDER BY id FOR NO KEY UPDATE;

-- name: StoreEncrypted
UPDATE notifiers SET encrypted = :encrypted::bytea WHERE tenant_id = current_tenant() AND id = :id::uuid;
