-- name: CreateOrganization
INSERT INTO organizations (id, slug) VALUES (:id::uuid, :slug) ON CONFLICT DO NOTHING;

-- name: LockOrganization
SELECT FROM organizations WHERE id = :id::uuid FOR NO KEY UPDATE;

-- name: Standing
SELECT organization_id, role FROM organization_members
WHERE user_id = :user_id::uuid
  AND organization_id = (SELECT id FROM organizations WHERE slug = :slug::text);

-- name: OrganizationsOf
SELECT o.slug, m.role
FROM organization_members m,
     LATERAL (SELECT slug FROM organizations WHERE id = m.organization_id OFFSET 0) o
WHERE m.user_id = :user_id::uuid AND o.slug > :after::text
ORDER BY o.slug LIMIT :most::bigint;

-- name: OrganizationMembers
SELECT i.id, i.handle, i.display_name, m.role, {{is_pending}} AS pending
FROM organization_members m, LATERAL (SELECT * FROM identities WHERE id = m.user_id OFFSET 0) i
WHERE m.organization_id = :id::uuid AND m.user_id > :after::uuid
ORDER BY m.user_id LIMIT :most::bigint;

-- name: SetOrganizationRole
UPDATE organization_members SET role = :role::text
WHERE user_id = :user_id::uuid AND organization_id = :id::uuid;

-- name: RemoveFromOrganization
DELETE FROM organization_members WHERE user_id = :user_id::uuid AND organization_id = :id::uuid;

-- name: HasOwner
SELECT count(*) > 0 FROM organization_members m
WHERE m.organization_id = :id::uuid AND m.role = 'owner' AND NOT {{is_pending}};

-- name: WorkspacesOfMember
SELECT workspace_id FROM memberships m
WHERE user_id = :user_id::uuid
  AND (SELECT organization_id FROM workspaces WHERE id = m.workspace_id) = :id::uuid
ORDER BY workspace_id;
