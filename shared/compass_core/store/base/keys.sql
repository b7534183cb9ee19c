-- name: InsertKey
INSERT INTO keys (id, identity_id, owner_id, secret_hash, prefix, expires_at, workspace_id,
                  parent_key_id, is_temporary)
VALUES (:id::uuid, :identity_id::uuid, :owner_id::uuid, :secret_hash, :prefix,
        :expires_at::timestamptz, :workspace_id::uuid, :parent_key_id::uuid, :is_temporary::boolean);

-- name: ReplaceSecret
UPDATE keys SET secret_hash = :secret_hash, prefix = :prefix
WHERE id = :id::uuid AND revoked_at IS NULL AND created_at > now() - :age::interval
RETURNING identity_id;

-- name: KeysOfOwner
SELECT {{key_columns}}, NULL AS service_handle,
       (SELECT handle FROM identities WHERE id = nullif(k.identity_id, k.owner_id)) AS agent_handle
FROM keys k
WHERE owner_id = :whose::uuid AND id > :after::uuid
ORDER BY id LIMIT :most::bigint;

-- name: KeysOfAgent
SELECT {{key_columns}}, NULL AS service_handle,
       (SELECT handle FROM identities WHERE id = :whose::uuid) AS agent_handle
FROM keys k
WHERE identity_id = :whose::uuid AND id > :after::uuid
ORDER BY id LIMIT :most::bigint;

-- name: LockKey
SELECT id, identity_id, owner_id FROM keys WHERE id = :id::uuid FOR NO KEY UPDATE;

-- name: RevokeKey
UPDATE keys SET revoked_at = now() WHERE id = :id::uuid AND revoked_at IS NULL;

-- name: RevokeSessionsOfKey
UPDATE keys SET revoked_at = now() WHERE parent_key_id = :id::uuid AND revoked_at IS NULL;

-- name: ParentOfKey
SELECT parent_key_id FROM keys WHERE id = :id::uuid;

-- name: RevokeKeysOf
UPDATE keys SET revoked_at = now() WHERE identity_id = :identity_id::uuid AND revoked_at IS NULL;

-- name: MarkKeysUsed
-- Checking a key must never wait for a lock.
UPDATE keys SET last_used_at = now()
WHERE id = ANY (ARRAY(
    SELECT id FROM keys WHERE id = ANY (:ids::uuid[]) FOR NO KEY UPDATE SKIP LOCKED
));
