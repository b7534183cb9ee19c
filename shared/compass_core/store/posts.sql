-- name: PostMessage
-- Returns no row to a non-participant. A racing repeat waits here for the first post to commit.
WITH gate AS MATERIALIZED (
    SELECT coalesce(c.owner_id = me.id, true) AS may_post,
           coalesce(
               (SELECT id FROM topics
                WHERE channel_id = c.id AND folded_name = :folded_topic_name::text
                  AND NOT archived),
               (SELECT CASE WHEN channel_id = c.id THEN id END FROM topics
                WHERE id = :topic_id::uuid)
           ) AS topic_id
    FROM {{me}}, (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c
    WHERE {{participates}}
),
m AS (
    INSERT INTO messages (id, channel_id, topic_id, author_id, body, client_request_id, request_hash)
    SELECT :id::uuid, :channel_id::uuid, topic_id, :caller_id::uuid, :body::bytea,
           :client_request_id::text, :request_hash::bytea
    FROM gate
    WHERE may_post AND topic_id IS NOT NULL
    ON CONFLICT (author_id, client_request_id, tenant_id) WHERE client_request_id IS NOT NULL
    DO NOTHING
    RETURNING *
),
to_route AS (INSERT INTO unrouted (channel_id, seq, message_id) SELECT channel_id, seq, id FROM m),
event AS (INSERT INTO pending_events (kind, subject_id) SELECT 'message_posted', id FROM m)
SELECT gate.may_post, {{message_columns}}
FROM gate LEFT JOIN m ON true;

-- name: FirstPost
SELECT m.request_hash, {{message_columns}}
FROM messages m
WHERE m.author_id = :caller_id::uuid AND m.client_request_id = :client_request_id::text;
