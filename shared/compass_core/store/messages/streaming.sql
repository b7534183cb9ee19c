-- name: ReleasePostsOf
-- However long a post of an open turn is idle, how that turn ends decides.
WITH ended AS (
    DELETE FROM streaming_posts s
    WHERE author_id = ANY (:author_ids::uuid[]) AND (
        :idle::interval IS NULL OR updated_at <= now() - :idle::interval AND (
            SELECT outcome IS NULL AND {{began_before_post}} FROM turns WHERE agent_id = s.author_id
        ) IS NOT TRUE
    )
    RETURNING *
),
{{mark_ended_posts}}
INSERT INTO unrouted (channel_id, seq, message_id)
SELECT channel_id, seq, message_id FROM ended
RETURNING channel_id;

-- name: InterruptPostsOf
WITH ended AS (
    DELETE FROM streaming_posts s
    WHERE author_id = ANY (:author_ids::uuid[])
      AND (SELECT {{began_before_post}} FROM turns WHERE agent_id = s.author_id)
    RETURNING *
),
{{mark_ended_posts}}
INSERT INTO abandoned_posts (message_id, channel_id, reason)
SELECT message_id, channel_id, 'interrupted' FROM ended;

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
