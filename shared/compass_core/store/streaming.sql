-- name: ReleasePostsOf
WITH released AS (
    DELETE FROM streaming_posts WHERE author_id = ANY (:author_ids::uuid[]) RETURNING *
),
event AS (
    INSERT INTO pending_events (kind, subject_id) SELECT 'message_updated', message_id FROM released
)
INSERT INTO unrouted (channel_id, seq, message_id)
SELECT channel_id, seq, message_id FROM released
RETURNING channel_id;
