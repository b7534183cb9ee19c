-- name: PostMessage
-- Returns no row to a non-participant. A racing repeat waits here for the first post to commit.
-- The topic is locked as its foreign key would lock it, but early enough to notice a merge.
WITH gate AS MATERIALIZED (
    SELECT coalesce(c.owner_id = me.id, true) OR :is_answer::boolean AS may_post,
           coalesce(
               (SELECT id FROM topics
                WHERE channel_id = c.id AND folded_name = :folded_topic_name::text
                  AND NOT archived FOR KEY SHARE),
               (SELECT CASE WHEN channel_id = c.id THEN id END FROM topics
                WHERE id = :topic_id::uuid FOR KEY SHARE)
           ) AS topic_id,
           {{next_hops}} AS hops
    FROM {{me}}, (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c
    WHERE me.kind = 'system' OR {{participates}}
),
m AS (
    INSERT INTO messages (
        id, channel_id, topic_id, author_id, body, words, client_request_id, request_hash, hops
    )
    SELECT :id::uuid, :channel_id::uuid, topic_id, :caller_id::uuid, :body::bytea,
           to_tsvector('english', :text::text), :client_request_id::text, :request_hash::bytea,
           hops
    FROM gate
    WHERE may_post AND topic_id IS NOT NULL
    ON CONFLICT (author_id, client_request_id, tenant_id) WHERE client_request_id IS NOT NULL
    DO NOTHING
    RETURNING *
),
to_route AS (
    INSERT INTO unrouted (channel_id, seq, message_id)
    SELECT channel_id, seq, id FROM m WHERE NOT :streaming::boolean
),
held_back AS (
    INSERT INTO streaming_posts (author_id, message_id, channel_id, seq)
    SELECT author_id, id, channel_id, seq FROM m WHERE :streaming::boolean
),
asked AS (
    INSERT INTO asks (id, message_id, asker_id) SELECT unnest(:ask_ids::uuid[]), id, author_id FROM m
),
attempt AS (
    INSERT INTO activity (id, agent_id, owner_id, operation, outcome)
    SELECT id, author_id, :owner_id::uuid, 'PostMessage', 'succeeded' FROM m
    WHERE author_id <> :owner_id::uuid AND NOT :is_answer::boolean
),
event AS (INSERT INTO pending_events (kind, subject_id) SELECT 'message_posted', id FROM m)
SELECT gate.may_post, {{message_columns}}
FROM gate LEFT JOIN m ON true;

-- name: FirstPost
SELECT m.request_hash, {{message_columns}}
FROM messages m
WHERE m.author_id = :caller_id::uuid AND m.client_request_id = :client_request_id::text;
