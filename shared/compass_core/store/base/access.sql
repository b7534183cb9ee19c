-- name: Authenticate
SELECT asked.ordinal, i.id, i.handle, i.owner_id, i.kind = 'service' AS is_service, k.id AS key_id,
       extract(epoch FROM k.expires_at)::float8 AS key_expires_at,
       entered.workspace_id, entered.slug, entered.level,
       (SELECT version FROM access_versions WHERE workspace_id = entered.workspace_id) AS version
FROM unnest(:hashes::bytea[], :slugs::text[]) WITH ORDINALITY AS asked (hash, slug, ordinal)
CROSS JOIN LATERAL (
    SELECT * FROM keys
    WHERE secret_hash = asked.hash AND revoked_at IS NULL AND coalesce(expires_at > now(), true)
    OFFSET 0
) k
CROSS JOIN LATERAL (
    SELECT * FROM identities WHERE id = k.identity_id AND suspended_at IS NULL OFFSET 0
) i
LEFT JOIN LATERAL (
    SELECT reach.workspace_id, reach.level, w.slug
    FROM ({{reach}}) reach,
         LATERAL (SELECT slug FROM workspaces WHERE id = reach.workspace_id OFFSET 0) w
    WHERE coalesce(k.workspace_id = reach.workspace_id, true)
      AND CASE WHEN asked.slug <> '' THEN asked.slug = w.slug
               ELSE coalesce(i.default_workspace_id = reach.workspace_id, true) END
    ORDER BY reach.entered_at
    LIMIT 1
) entered ON true;

-- name: NarrowAccess
UPDATE access_versions SET version = version + 1 WHERE workspace_id = current_tenant();

-- name: RevokeAccess
WITH RECURSIVE bumped AS (
    UPDATE access_versions SET version = version + 1
    WHERE workspace_id = ANY (ARRAY(
        SELECT workspace_id FROM access_versions
        WHERE workspace_id = ANY (:workspace_ids::uuid[])
        ORDER BY workspace_id FOR NO KEY UPDATE
    ))
    RETURNING workspace_id, version
),
-- What an agent loses, those that it spawned lose too.
revoked (id) AS (
    SELECT unnest(:identity_ids::uuid[])
    UNION
    SELECT spawned.id
    FROM revoked, LATERAL (SELECT id FROM identities WHERE spawner_id = revoked.id OFFSET 0) spawned
)
INSERT INTO revocations (identity_id, workspace_id, version)
SELECT revoked.id, workspace_id, version FROM bumped, revoked
ON CONFLICT (identity_id, workspace_id) DO UPDATE SET version = excluded.version;

-- name: RecheckAgents
WITH bumped AS (
    UPDATE access_versions SET version = version + 1 WHERE workspace_id = current_tenant()
    RETURNING workspace_id, version
)
INSERT INTO revocations (identity_id, workspace_id, version)
SELECT unnest(:agent_ids::uuid[]), workspace_id, version FROM bumped
ON CONFLICT (identity_id, workspace_id) DO UPDATE SET version = excluded.version;

-- name: DatabaseIncarnation
SELECT database_incarnation();

-- name: AccessChanges
SELECT asked.workspace_id,
       (SELECT version FROM access_versions WHERE workspace_id = asked.workspace_id) AS version,
       ARRAY(
           SELECT identity_id FROM revocations
           WHERE workspace_id = asked.workspace_id AND version > asked.version
       ) AS revoked
FROM unnest(:workspace_ids::uuid[], :versions::bigint[]) AS asked (workspace_id, version);

-- name: OlderNodesServe
SELECT has_nodes_before_0007();
