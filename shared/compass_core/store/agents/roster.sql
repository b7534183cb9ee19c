-- name: Subtree
WITH RECURSIVE roots (id) AS (SELECT :vantage_id::uuid),
{{below_roots}}
SELECT id FROM below LIMIT :most::bigint;

-- name: NeighborhoodBelowRoots
-- Empty for a person or a root, whose neighbours have no parent to be found by.
SELECT near.id
FROM (SELECT id, parent_id FROM accounts WHERE id = :vantage_id::uuid OFFSET 0) v,
     LATERAL (
         SELECT v.parent_id AS id
         UNION ALL SELECT id FROM accounts WHERE parent_id = v.parent_id
         UNION ALL SELECT id FROM accounts WHERE parent_id = v.id
     ) near
WHERE v.parent_id IS NOT NULL
LIMIT :most::bigint;

-- name: RosterOfIds
SELECT {{roster_columns}}
FROM {{me}}
CROSS JOIN (SELECT * FROM accounts WHERE id = ANY (:ids::uuid[]) OFFSET 0) a
LEFT JOIN LATERAL (SELECT * FROM presences WHERE agent_id = a.id OFFSET 0) p ON true
WHERE a.handle > :after::text AND {{sees_account}}
ORDER BY a.handle LIMIT :most::bigint;

-- name: RosterOfOwner
SELECT {{roster_columns}}
FROM {{me}}
CROSS JOIN (SELECT id, parent_id FROM accounts WHERE id = :vantage_id::uuid OFFSET 0) v
CROSS JOIN LATERAL (
    SELECT * FROM accounts a
    WHERE a.owner_id = :owner_id::uuid AND a.handle > :after::text AND {{sees_account}}
      AND CASE :scope::text
          WHEN 'owner' THEN true
          WHEN 'neighborhood' THEN
              a.id = v.parent_id OR a.parent_id = v.id OR a.parent_id IS NOT DISTINCT FROM v.parent_id
          ELSE (
              -- In the subtree are those who would participate in a TREE channel on the vantage.
              SELECT {{participates}}
              FROM (SELECT a.id, a.kind) me, (SELECT v.id, true AS is_tree, v.id AS anchor_id, false AS has_rules) c
          )
      END
    ORDER BY a.handle LIMIT :most::bigint
) a
LEFT JOIN LATERAL (SELECT * FROM presences WHERE agent_id = a.id OFFSET 0) p ON true
ORDER BY a.handle;
