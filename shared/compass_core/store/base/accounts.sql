-- name: LoadAccount
SELECT {{account_columns}} FROM accounts a WHERE a.id = :id::uuid;

-- name: LookUpHandles
SELECT asked.ordinal, a.id, a.handle, a.kind = 'agent', coalesce(a.owner_id, a.id)
FROM {{me}},
     unnest(:owners::text[], :names::text[]) WITH ORDINALITY AS asked (owner, name, ordinal),
     LATERAL (
         SELECT CASE
             WHEN asked.owner = '' THEN coalesce(me.owner_id, me.id)
             ELSE (SELECT id FROM accounts
                   WHERE tenant_id = me.tenant_id AND kind = 'user' AND handle = asked.owner)
         END AS id OFFSET 0
     ) owner,
     LATERAL (
         SELECT coalesce(
             CASE WHEN asked.owner = '' AND NOT :agents_only::boolean
                  THEN (SELECT id FROM accounts
                        WHERE tenant_id = me.tenant_id AND kind = 'user' AND handle = asked.name)
             END,
             (SELECT id FROM accounts WHERE owner_id = owner.id AND handle = asked.name)
         ) AS id OFFSET 0
     ) found,
     LATERAL (SELECT * FROM accounts WHERE id = found.id OFFSET 0) a
WHERE {{sees_account}};

-- name: HoldAccounts
-- Waits for a retirement in progress, holds off later ones, and returns those that it came after.
SELECT asked.id FROM unnest(:ids::uuid[]) AS asked (id)
WHERE (SELECT kind FROM accounts WHERE id = asked.id FOR KEY SHARE) = 'retired';

-- name: Users
SELECT a.handle AS sort_key, {{account_columns}}
FROM accounts a
WHERE a.tenant_id = current_tenant() AND a.kind = 'user' AND a.handle > :after::text
ORDER BY a.handle LIMIT :most::bigint;

-- name: OwnAgents
SELECT a.handle AS sort_key, {{account_columns}}
FROM accounts a
WHERE a.owner_id = :owner_id::uuid AND a.handle > :after::text
ORDER BY a.handle LIMIT :most::bigint;

-- name: ForeignAgents
-- Starts from the caller's channels, so agents that it cannot see cost nothing.
SELECT a.id AS sort_key, {{account_columns}}
FROM (
    SELECT DISTINCT other.account_id
    FROM (SELECT channel_id FROM channel_members
          WHERE account_id = :caller_id::uuid AND NOT retired OFFSET 0) mine,
         LATERAL (
             SELECT m.account_id FROM channel_members m
             WHERE m.channel_id = mine.channel_id AND m.account_id > :after::uuid AND m.is_agent
               AND (SELECT id <> :owner_id::uuid AND kind = 'user' FROM accounts
                    WHERE id = (SELECT owner_id FROM accounts WHERE id = m.account_id))
             ORDER BY m.account_id LIMIT :most::bigint
         ) other
    ORDER BY other.account_id LIMIT :most::bigint
) page,
LATERAL (SELECT * FROM accounts WHERE id = page.account_id OFFSET 0) a
ORDER BY a.id;

-- name: Subtrees
WITH RECURSIVE roots (id) AS (SELECT unnest(:ids::uuid[])),
{{below_roots}}
TABLE below;
