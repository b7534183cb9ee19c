-- name: ChannelsByName
-- A full name shows an anchor or a group only to a caller who sees it.
WITH named (id) AS (
    SELECT id FROM channels WHERE name = ANY (:names::text[]) AND tenant_id = current_tenant()
    UNION
    SELECT c.id
    FROM unnest(:anchor_ids::uuid[], :names_on_anchors::text[]) AS asked (anchor_id, name),
         LATERAL (SELECT id, name FROM channels WHERE anchor_id = asked.anchor_id OFFSET 0) c
    WHERE c.name = asked.name
    UNION
    SELECT c.id
    FROM {{me}},
         unnest(:group_paths::text[], :names_in_groups::text[]) AS asked (path, name),
         LATERAL (SELECT id, group_id FROM channels
                  WHERE name = asked.name AND tenant_id = me.tenant_id OFFSET 0) c,
         LATERAL (SELECT * FROM channel_groups WHERE id = c.group_id OFFSET 0) g
    WHERE {{sees_group}} AND right('/' || {{group_path}}, length(asked.path) + 1) = '/' || asked.path
)
SELECT c.id,
       concat(
           (SELECT concat(
                '@',
                (SELECT handle || '/' FROM accounts
                 WHERE id = a.owner_id AND a.owner_id <> coalesce(me.owner_id, me.id)),
                a.handle, '/')
            FROM (SELECT * FROM accounts WHERE id = c.anchor_id OFFSET 0) a
            WHERE {{sees_account}}),
           (SELECT {{group_path}} || '/'
            FROM (SELECT * FROM channel_groups WHERE id = c.group_id OFFSET 0) g
            WHERE {{sees_group}}),
           c.name
       ) AS full_name
FROM {{me}}, named, LATERAL (SELECT * FROM channels WHERE id = named.id OFFSET 0) c
WHERE {{sees_channel}}
LIMIT :most::bigint;

-- name: Spellings
SELECT name FROM channels WHERE folded_name = ANY (:folded::text[]) AND tenant_id = current_tenant()
UNION
SELECT unnest(:folded::text[]);

-- name: LockName
-- Nothing else keeps two at the root from taking one name at the same moment.
SELECT pg_advisory_xact_lock(hashtextextended(current_tenant() || :folded::text, 0));

-- name: NamedInPlace
SELECT c.id, c.name, c.purpose
FROM {{me}}, unnest(:names::text[]) AS asked (name),
     LATERAL (SELECT * FROM channels WHERE name = asked.name AND tenant_id = me.tenant_id OFFSET 0) c
WHERE (c.anchor_id, c.group_id) IS NOT DISTINCT FROM (:anchor_id::uuid, :group_id::uuid)
  AND {{sees_channel}}
ORDER BY c.id;

-- name: NamesById
SELECT id, name, folded_name FROM channels WHERE id = ANY (:ids::uuid[]);

-- name: RefoldChannel
UPDATE channels SET folded_name = :folded_name::text WHERE id = :id::uuid AND name = :name::text;
