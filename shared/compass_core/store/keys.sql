-- name: InsertKey
INSERT INTO keys (id, identity_id, owner_id, secret_hash, prefix, expires_at)
VALUES (:id::uuid, :identity_id::uuid, :owner_id::uuid, :secret_hash, :prefix,
        :expires_at::timestamptz);

-- name: KeysOfOwner
SELECT id, prefix, created_at, expires_at, revoked_at,
       (SELECT handle FROM identities WHERE id = nullif(k.identity_id, k.owner_id)) AS agent_handle
FROM keys k
WHERE owner_id = :whose::uuid AND id > :after::uuid
ORDER BY id LIMIT :most::bigint;

-- name: KeysOfAgent
SELECT id, prefix, created_at, expires_at, revoked_at,
       (SELECT handle FROM identities WHERE id = :whose::uuid) AS agent_handle
FROM keys
WHERE identity_id = :whose::uuid AND id > :after::uuid
ORDER BY id LIMIT :most::bigint;

-- name: LockKey
SELECT id, identity_id, owner_id FROM keys WHERE id = :id::uuid FOR NO KEY UPDATE;

-- name: RevokeKey
UPDATE keys SET revoked_at = now() WHERE id = :id::uuid AND revoked_at IS NULL;
