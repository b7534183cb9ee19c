-- name: InsertSignInCode
WITH lapsed AS (DELETE FROM sign_in_codes WHERE key_id = :key_id::uuid AND expires_at < now())
INSERT INTO sign_in_codes (code_hash, key_id, expires_at)
VALUES (:code_hash, :key_id::uuid, now() + :lifetime::interval)
RETURNING expires_at;

-- name: SpendSignInCode
DELETE FROM sign_in_codes WHERE code_hash = :code_hash AND expires_at > now() RETURNING key_id;

-- name: LockSigningKey
-- The lock makes a revocation either come first, or see the new session.
SELECT identity_id, least(expires_at, now() + :lifetime::interval) AS session_expires_at
FROM keys
WHERE id = :id::uuid AND revoked_at IS NULL AND coalesce(expires_at > now(), true)
FOR SHARE;
