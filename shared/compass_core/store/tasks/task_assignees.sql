-- name: Describe
SELECT i.id, i.kind, i.handle, i.display_name, owner.handle AS owner_handle,
       i.suspended_at IS NULL
           AND (SELECT count(*) > 0 FROM memberships
                WHERE user_id = person.id AND workspace_id = current_tenant())
           AND (i.kind = 'user' OR (SELECT count({{granted_level}}) > 0 FROM grants g
                                    WHERE agent_id = i.id AND workspace_id = current_tenant()))
           AS available
FROM unnest(:ids::uuid[]) AS asked (id)
CROSS JOIN LATERAL (SELECT * FROM identities WHERE id = asked.id OFFSET 0) i
CROSS JOIN LATERAL (SELECT coalesce(i.owner_id, i.former_owner_id, i.id) AS id OFFSET 0) person
LEFT JOIN LATERAL (
    SELECT handle FROM identities WHERE id = person.id AND person.id <> i.id OFFSET 0
) owner ON true;

-- name: NamedBy
-- The person and the agent that a handle may mean, in any workspace.
SELECT (SELECT id FROM identities WHERE kind = 'user' AND handle = :name::text AND :owner::text = ''),
       (SELECT id FROM identities WHERE owner_id = owner.id AND handle = :name::text)
FROM (
    SELECT CASE
        WHEN :owner::text = '' THEN :my_owner_id::uuid
        ELSE (SELECT id FROM identities WHERE kind = 'user' AND handle = :owner::text)
    END AS id OFFSET 0
) owner;

-- name: RetiredNamed
-- Only those that have a task, which everybody sees.
SELECT a.id
FROM (
    SELECT CASE
        WHEN :owner::text = '' THEN :my_owner_id::uuid
        ELSE (SELECT id FROM identities WHERE kind = 'user' AND handle = :owner::text)
    END AS id OFFSET 0
) owner,
LATERAL (SELECT id FROM accounts WHERE former_owner_id = owner.id AND handle = :name::text OFFSET 0) a
WHERE (SELECT true FROM tasks WHERE assignee_id = a.id LIMIT 1);

-- name: IsKnown
-- Somebody else's agent stays hidden unless it has a grant or a task here. A service is no assignee.
SELECT (SELECT kind = 'user' FROM identities WHERE id = a.id) OR a.owner_id = :owner_id::uuid
    OR (a.kind = 'agent' AND (SELECT count(*) > 0 FROM grants
                              WHERE agent_id = a.id AND workspace_id = current_tenant()))
    OR (SELECT true FROM tasks WHERE assignee_id = a.id LIMIT 1)
FROM accounts a WHERE a.id = :id::uuid;

-- name: Members
SELECT a.id, 'Members:' || a.handle AS sort_key
FROM accounts a
WHERE a.tenant_id = current_tenant() AND a.kind = 'user' AND a.handle > :after::text
  AND (SELECT count(*) > 0 FROM memberships WHERE user_id = a.id AND workspace_id = a.tenant_id)
ORDER BY a.handle LIMIT :most::bigint;

-- name: GrantedAgents
SELECT agent_id AS id, 'GrantedAgents:' || agent_id AS sort_key
FROM grants
WHERE workspace_id = current_tenant() AND agent_id > :after::uuid AND level IN ('read', 'write')
ORDER BY agent_id LIMIT :most::bigint;
