-- name: ReleasePostsOf
WITH released AS (
    DELETE FROM streaming_posts
    WHERE author_id = ANY (:author_ids::uuid[])
      AND coalesce(updated_at <= now() - :idle::interval, true)
    RETURNING *
),
event AS (
    INSERT INTO pending_events (kind, subject_id) SELECT 'message_updated', message_id FROM released
)
INSERT INTO unrouted (channel_id, seq, message_id)
SELECT channel_id, seq, message_id FROM released
RETURNING channel_id;

-- name: TouchPost
UPDATE streaming_posts SET updated_at = now()
WHERE author_id = :author_id::uuid AND message_id = :message_id::uuid
RETURNING channel_id;

-- name: FinishPost
WITH released AS (
    DELETE FROM streaming_posts
    WHERE author_id = :author_id::uuid AND message_id = :message_id::uuid
    RETURNING *
)
INSERT INTO unrouted (channel_id, seq, message_id)
SELECT channel_id, seq, message_id FROM released
RETURNING channel_id;

-- name: AuthorsOfIdlePosts
SELECT * FROM authors_of_idle_posts(:idle::interval, :most::integer);
