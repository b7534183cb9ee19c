-- name: CreateService
WITH service AS (
    INSERT INTO identities (id, kind, handle, display_name, service_of)
    VALUES (:id::uuid, 'service', :handle, :name, current_tenant())
    ON CONFLICT DO NOTHING
    RETURNING id, handle
),
account AS (INSERT INTO accounts (id, kind, handle) SELECT id, 'user', handle FROM service)
INSERT INTO pending_events (kind, subject_id) SELECT 'account_changed', id FROM service;

-- name: FindService
SELECT id FROM identities WHERE service_of = current_tenant() AND handle = :handle::text;

-- name: ServiceKeys
SELECT {{key_columns}}, i.handle AS service_handle, NULL AS agent_handle
FROM identities i,
     LATERAL (
         SELECT * FROM keys WHERE identity_id = i.id AND id > :after::uuid
         ORDER BY id LIMIT :most::bigint
     ) k
WHERE i.service_of = current_tenant()
ORDER BY k.id LIMIT :most::bigint;

-- name: RevokeServiceKey
UPDATE keys k SET revoked_at = coalesce(revoked_at, now())
WHERE id = :id::uuid
  AND (SELECT service_of FROM identities WHERE id = k.identity_id) = current_tenant()
RETURNING identity_id;
