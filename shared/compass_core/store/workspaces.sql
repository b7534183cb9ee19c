-- name: CreateWorkspace
WITH organization AS (
    INSERT INTO organizations (id, slug) VALUES (:organization_id::uuid, :slug)
    ON CONFLICT DO NOTHING
    RETURNING id, slug
)
INSERT INTO workspaces (id, organization_id, slug)
SELECT :workspace_id::uuid, id, slug FROM organization
ON CONFLICT DO NOTHING;

-- name: FurnishWorkspace
WITH access AS (INSERT INTO access_versions (workspace_id) VALUES (current_tenant())),
log AS (INSERT INTO event_heads DEFAULT VALUES)
INSERT INTO accounts (id, kind, handle)
SELECT id, kind, handle FROM identities WHERE id = :system_id::uuid;

-- name: CreatePerson
INSERT INTO identities (id, kind, handle, display_name)
VALUES (:id::uuid, 'user', :handle, :display_name)
ON CONFLICT DO NOTHING;

-- name: Admit
WITH membership AS (
    INSERT INTO memberships (user_id, workspace_id, role)
    VALUES (:user_id::uuid, current_tenant(), :role::text)
    ON CONFLICT DO NOTHING
    RETURNING user_id
),
in_organization AS (
    INSERT INTO organization_members (user_id, organization_id, role)
    SELECT user_id, (SELECT organization_id FROM workspaces WHERE id = current_tenant()), :role::text
    FROM membership
    ON CONFLICT DO NOTHING
),
account AS (
    INSERT INTO accounts (id, kind, handle)
    SELECT user_id, 'user', (SELECT handle FROM identities WHERE id = user_id) FROM membership
    ON CONFLICT DO NOTHING
)
SELECT count(*) FROM membership;

-- name: CreateInvite
INSERT INTO invites (code_hash, workspace_id, user_id)
VALUES (:code_hash, current_tenant(), :user_id::uuid);

-- name: TakeInvite
DELETE FROM invites i WHERE code_hash = :code_hash
RETURNING workspace_id, user_id, (SELECT slug FROM workspaces WHERE id = i.workspace_id) AS slug;
