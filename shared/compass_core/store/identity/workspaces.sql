-- name: CreateWorkspace
INSERT INTO workspaces (id, organization_id, slug)
VALUES (:workspace_id::uuid, :organization_id::uuid, :slug)
ON CONFLICT DO NOTHING;

-- name: FindWorkspace
SELECT id FROM workspaces WHERE slug = :slug::text;

-- name: OrganizationOf
SELECT slug FROM organizations
WHERE id = (SELECT organization_id FROM workspaces WHERE id = :workspace_id::uuid);

-- name: WasSpawned
SELECT spawned_in IS NOT NULL FROM identities WHERE id = :id::uuid;

-- name: GrantFounder
INSERT INTO grants (agent_id, workspace_id, level, granted_by)
VALUES (:agent_id::uuid, current_tenant(), 'write', :owner_id::uuid);

-- name: FurnishWorkspace
WITH access AS (INSERT INTO access_versions (workspace_id) VALUES (current_tenant())),
log AS (INSERT INTO event_heads DEFAULT VALUES)
INSERT INTO accounts (id, kind, handle)
SELECT id, kind, handle FROM identities WHERE id = :system_id::uuid;

-- name: CreatePerson
INSERT INTO identities (id, kind, handle, display_name)
VALUES (:id::uuid, 'user', :handle, :display_name)
ON CONFLICT DO NOTHING;

-- name: InviteWorkspace
SELECT workspace_id FROM invites WHERE code_hash = :code_hash;

-- name: FirstWorkspaceOf
SELECT (SELECT slug FROM workspaces WHERE id = m.workspace_id)
FROM memberships m WHERE user_id = :user_id::uuid ORDER BY entered_at LIMIT 1;

-- name: TakeInvite
DELETE FROM invites i WHERE code_hash = :code_hash AND coalesce(expires_at > now(), true)
RETURNING workspace_id, user_id, (SELECT slug FROM workspaces WHERE id = i.workspace_id) AS slug;
