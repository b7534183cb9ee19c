-- name: FindAgent
SELECT id, handle, owner_id FROM identities
WHERE handle = :name::text AND owner_id = (
    SELECT CASE WHEN :owner::text = '' THEN :owner_id::uuid
                ELSE (SELECT id FROM identities WHERE kind = 'user' AND handle = :owner::text) END
);

-- name: ReachableWorkspaces
SELECT reach.workspace_id, reach.level,
       (SELECT slug FROM workspaces WHERE id = reach.workspace_id) AS slug
FROM identities i, LATERAL ({{reach}} OFFSET 0) reach
WHERE i.id = :identity_id::uuid
ORDER BY reach.entered_at;

-- name: UnplacedAccount
SELECT id, kind, handle, owner_id, NULL AS parent_id, '' AS role, NULL AS home_channel_id,
       display_name, false AS is_admin
FROM identities
WHERE id = :identity_id::uuid;
