-- name: AppendComment
-- The task stays locked until the commit, so a page never skips a comment that commits late.
WITH counted AS (
    UPDATE tasks SET comment_count = comment_count + 1, updated_at = clock_timestamp()
    WHERE id = :task_id::uuid
    RETURNING id, comment_count, updated_at
)
INSERT INTO task_comments (id, task_id, ordinal, author_id, is_plan, body, created_at)
SELECT :id::uuid, id, comment_count, :author_id::uuid, :is_plan::boolean, :body::text, updated_at
FROM counted
RETURNING *;

-- name: CommentById
SELECT * FROM task_comments WHERE id = :id::uuid;

-- name: RewriteComment
WITH rewritten AS (
    UPDATE task_comments SET body = :body, edited_at = clock_timestamp()
    WHERE id = :id::uuid AND author_id = :author_id::uuid
    RETURNING *
),
touched AS (
    UPDATE tasks SET updated_at = clock_timestamp() WHERE id = (SELECT task_id FROM rewritten)
)
SELECT * FROM rewritten;

-- name: CommentsThatFit
SELECT *, (SELECT comment_count FROM tasks WHERE id = :task_id::uuid)
FROM (
    SELECT *, sum(octet_length(body)) OVER (ORDER BY ordinal) - octet_length(body) AS bytes_before
    FROM (
        SELECT * FROM task_comments WHERE task_id = :task_id::uuid AND ordinal > :after::bigint
        ORDER BY ordinal LIMIT :most::bigint
    ) page
) measured
WHERE bytes_before < :most_bytes::bigint
ORDER BY ordinal;
