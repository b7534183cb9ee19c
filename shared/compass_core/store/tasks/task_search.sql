-- name: RecentMatches
SELECT t.id
FROM (
    SELECT id FROM tasks WHERE tenant_id = current_tenant() AND number > 0
    ORDER BY number DESC LIMIT :most::bigint
) t
WHERE (SELECT bool_or(words @@ (SELECT to_tsquery('english', :query::text)))
       FROM task_words WHERE task_id = t.id);

-- name: IndexedMatches
-- The index cannot narrow a query that needs no word to be present, such as `-word`.
SELECT found.id
FROM to_tsquery('english', :query::text) AS query,
     LATERAL (
         SELECT matching_tasks(query, :most::integer) AS id WHERE querytree(query) NOT IN ('T', '')
     ) found;

-- name: BestMatches
SELECT matched.id FROM unnest(:ids::uuid[]) AS matched (id)
ORDER BY (SELECT max(ts_rank(words, (SELECT to_tsquery('english', :query::text))))
          FROM task_words WHERE task_id = matched.id) DESC, matched.id DESC
LIMIT :most::bigint;

-- name: TextsOfPart
-- Of the part that holds the comment `:ordinal`.
WITH part AS MATERIALIZED (
    SELECT coalesce(max(first_ordinal) FILTER (WHERE first_ordinal <= :ordinal::integer), 0) AS first,
           coalesce(min(first_ordinal) FILTER (WHERE first_ordinal > :ordinal::integer), 2147483647) AS next
    FROM task_words WHERE task_id = :task_id::uuid
)
SELECT 0 AS ordinal, number || ' ' || title AS title, description AS text
FROM tasks WHERE id = :task_id::uuid AND (SELECT first FROM part) = 0
UNION ALL
SELECT ordinal, '', body FROM task_comments
WHERE task_id = :task_id::uuid
  AND ordinal >= (SELECT first FROM part) AND ordinal < (SELECT next FROM part)
ORDER BY 1;

-- name: SavePart
INSERT INTO task_words (task_id, first_ordinal, words)
VALUES (:task_id::uuid, :first_ordinal::integer,
        setweight(to_tsvector('english', :title::text), 'A') || to_tsvector('english', :text::text))
ON CONFLICT (task_id, first_ordinal, tenant_id) DO UPDATE SET words = excluded.words;

-- name: LockTasks
SELECT id FROM tasks WHERE id = ANY (:ids::uuid[]) ORDER BY id FOR NO KEY UPDATE;

-- name: DropParts
DELETE FROM task_words WHERE task_id = ANY (:ids::uuid[]);
