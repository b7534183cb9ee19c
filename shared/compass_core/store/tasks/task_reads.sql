-- name: FindTask
SELECT id FROM tasks WHERE id = :id::uuid
UNION ALL
SELECT id FROM tasks WHERE tenant_id = current_tenant() AND number = :number::bigint;

-- name: LoadTasks
SELECT t.id, t.number, t.title, t.status, t.milestone, t.owner_label, t.assignee_id, t.created_by,
       t.comment_count, t.revision,
       CASE WHEN :with_descriptions::boolean THEN t.description END AS description,
       (extract(epoch FROM t.created_at) * 1000)::bigint AS created_at_unix_ms,
       (extract(epoch FROM t.updated_at) * 1000)::bigint AS updated_at_unix_ms
FROM unnest(:ids::uuid[]) AS asked (id),
     LATERAL (SELECT * FROM tasks WHERE id = asked.id OFFSET 0) t
ORDER BY t.number DESC;

-- name: ListedTasks
-- Merges one index range for each status.
SELECT l.task_id
FROM unnest(:listings::text[]) AS asked (listing),
     LATERAL (
         SELECT number, task_id FROM task_listings
         WHERE tenant_id = current_tenant() AND listing = asked.listing
           AND number < :before::bigint
         ORDER BY number DESC LIMIT :most::bigint
     ) l
ORDER BY l.number DESC LIMIT :most::bigint;

-- name: CountListed
SELECT coalesce(sum((
    SELECT count(*) FROM task_listings WHERE tenant_id = current_tenant() AND listing = asked.listing
)), 0)::bigint
FROM unnest(:listings::text[]) AS asked (listing);
