-- name: SeenGroup
SELECT g.id, g.name, g.is_shared
FROM {{me}}, (SELECT * FROM channel_groups WHERE id = :id::uuid OFFSET 0) g
WHERE {{sees_group}};

-- name: InsertGroup
-- A name is taken only by a sibling that the owner sees, so a refusal reveals no hidden group.
INSERT INTO channel_groups (id, name, parent_id, owner_id, is_shared)
SELECT :id::uuid, :name::text, :parent_id::uuid, :owner_id::uuid, :is_shared::boolean
WHERE NOT EXISTS (
    SELECT FROM channel_groups
    WHERE tenant_id = current_tenant() AND is_shared AND name = :name::text
      AND parent_id IS NOT DISTINCT FROM :parent_id::uuid
)
ON CONFLICT DO NOTHING
RETURNING id, name, parent_id, owner_id, is_shared;

-- name: ReservedGroup
SELECT id FROM channel_groups WHERE owner_id = :owner_id::uuid AND name = :name::text;

-- name: VisibleGroups
SELECT id, name, parent_id, owner_id, is_shared
FROM channel_groups WHERE tenant_id = current_tenant() AND is_shared
UNION ALL
SELECT id, name, parent_id, owner_id, is_shared
FROM channel_groups WHERE owner_id = :owner_id::uuid AND NOT is_shared
ORDER BY id;
