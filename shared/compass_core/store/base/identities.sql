-- name: FindAgent
SELECT id, handle, owner_id FROM identities
WHERE handle = :name::text AND owner_id = (
    SELECT CASE WHEN :owner::text = '' THEN :owner_id::uuid
                ELSE (SELECT id FROM identities WHERE kind = 'user' AND handle = :owner::text) END
);

-- name: ReachableWorkspaces
SELECT reach.workspace_id, reach.level,
       w.slug, (SELECT slug FROM organizations WHERE id = w.organization_id) AS organization
FROM identities i, LATERAL ({{reach}} OFFSET 0) reach,
     LATERAL (SELECT * FROM workspaces WHERE id = reach.workspace_id OFFSET 0) w
WHERE i.id = :identity_id::uuid
ORDER BY reach.entered_at;

-- name: WorkspaceOfKey
SELECT workspace_id FROM keys WHERE id = :key_id::uuid;

-- name: UnplacedAccount
SELECT id, kind, handle, coalesce(owner_id, former_owner_id) AS owner_id,
       NULL AS parent_id, '' AS role, NULL AS home_channel_id,
       false AS paused, NULL AS hop_budget, false AS mentions_only,
       display_name, false AS is_admin
FROM identities
WHERE id = :identity_id::uuid;

-- name: FindPerson
SELECT id FROM identities WHERE kind = 'user' AND handle = :handle::text;

-- name: Ancestors
-- A model is told that these are its managers, which no peer may make itself by a move.
WITH RECURSIVE above (id) AS (
    SELECT :identity_id::uuid
    UNION
    SELECT up.parent_id
    FROM above,
         LATERAL (SELECT parent_id, moved_by_peer FROM accounts WHERE id = above.id OFFSET 0) up
    WHERE up.parent_id IS NOT NULL AND NOT up.moved_by_peer
)
SELECT id AS ancestor_id FROM above WHERE id <> :identity_id::uuid;
