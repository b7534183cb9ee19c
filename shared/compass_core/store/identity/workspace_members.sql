-- name: LockOwnOrganization
SELECT FROM organizations
WHERE id = (SELECT organization_id FROM workspaces WHERE id = current_tenant()) FOR NO KEY UPDATE;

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
    ON CONFLICT (id, tenant_id) DO UPDATE SET kind = 'user'
)
SELECT count(*) FROM membership;

-- name: ListMembers
SELECT a.id, a.handle, (SELECT display_name FROM identities WHERE id = a.id),
       {{member_role}} AS role, {{is_pending}} AS pending
FROM accounts a,
     LATERAL (
         SELECT * FROM memberships WHERE user_id = a.id AND workspace_id = a.tenant_id OFFSET 0
     ) m
WHERE a.tenant_id = current_tenant() AND a.kind = 'user' AND a.handle > :after::text
ORDER BY a.handle LIMIT :most::bigint;

-- name: RoleInForce
SELECT {{member_role}} FROM memberships m
WHERE m.user_id = :user_id::uuid AND m.workspace_id = current_tenant();

-- name: SetMemberRole
UPDATE memberships SET role = :role::text
WHERE user_id = :user_id::uuid AND workspace_id = current_tenant() AND role <> :role::text;

-- name: HasAdmin
SELECT slug, EXISTS (
    SELECT FROM memberships m
    WHERE m.workspace_id = current_tenant() AND {{member_role}} <> 'member' AND NOT {{is_pending}}
) AS has_admin
FROM workspaces WHERE id = current_tenant();

-- name: Depart
-- The invites that they made go too, or they could let themselves back in.
WITH membership AS (
    DELETE FROM memberships WHERE user_id = :user_id::uuid AND workspace_id = current_tenant()
),
invited AS (
    DELETE FROM invites
    WHERE workspace_id = current_tenant() AND :user_id::uuid IN (user_id, created_by)
),
-- Or a later grant would bring an agent's right to spawn back unasked.
unapproved AS (
    UPDATE accounts SET spawn_requested = NULL, spawn_approved = 0
    WHERE id = ANY (ARRAY(
        SELECT id FROM (SELECT * FROM accounts WHERE owner_id = :user_id::uuid OFFSET 0) owned
        WHERE spawn_requested IS NOT NULL
    ))
)
UPDATE accounts SET kind = 'removed' WHERE id = :user_id::uuid;

-- name: LeaveOrganizationIfIdle
-- A plain member belongs to an organization only through its workspaces.
DELETE FROM organization_members m
WHERE m.user_id = :user_id::uuid
  AND m.organization_id = (SELECT organization_id FROM workspaces WHERE id = current_tenant())
  AND (m.role = 'member' OR {{is_pending}})
  AND m.organization_id <> ALL (ARRAY(
      SELECT (SELECT organization_id FROM workspaces WHERE id = workspace_id)
      FROM memberships WHERE user_id = :user_id::uuid
  ));

-- name: ReleaseUnusedHandle
UPDATE identities SET kind = 'retired'
WHERE id = :user_id::uuid AND (SELECT {{is_pending}} FROM (SELECT :user_id::uuid AS user_id) m);

-- name: DropGrantsOfOwner
DELETE FROM grants
WHERE agent_id = ANY (ARRAY(SELECT id FROM accounts WHERE owner_id = :user_id::uuid))
  AND workspace_id = current_tenant()
RETURNING agent_id;

-- name: ChannelsToLeave
-- They keep their places in DMs and in their own agents' channels, whose members are fixed.
WITH leaving AS MATERIALIZED (
    SELECT :user_id::uuid AS id, NULL::uuid AS home_channel_id
    UNION ALL
    SELECT id, home_channel_id FROM accounts WHERE owner_id = :user_id::uuid
)
SELECT m.channel_id, array_agg(leaving.id)
FROM leaving,
     LATERAL (SELECT channel_id FROM channel_members WHERE account_id = leaving.id OFFSET 0) m
WHERE (SELECT purpose FROM channels WHERE id = m.channel_id) IN ('ordinary', 'home')
  AND m.channel_id NOT IN (SELECT home_channel_id FROM leaving WHERE home_channel_id IS NOT NULL)
GROUP BY m.channel_id
ORDER BY m.channel_id;

-- name: DisownChannel
-- It writes the row either way, which takes the lock that a change of members needs.
UPDATE channels
SET owner_id = CASE WHEN owner_id <> ALL (:account_ids::uuid[]) THEN owner_id END
WHERE id = :channel_id::uuid;
