-- name: PostMessages
-- Returns no row for a non-participant. A racing repeat waits here for the first post to commit.
-- The topic is locked as its foreign key would lock it, but early enough to notice a merge.
-- The bodies come end to end in one parameter, and do not go back.
WITH permitted AS MATERIALIZED (
    SELECT draft.*,
           CASE WHEN is_expected THEN pg_try_advisory_xact_lock_shared(post_lock(c.id)) END AS is_awaited,
           CASE WHEN {{access_rule}} IS NOT NULL THEN 'only_reads'
                WHEN :any_finishes::boolean AND finished_id IS NOT NULL AND (
                    SELECT (SELECT cancelled FROM retries
                            WHERE agent_id = me.id AND channel_id = l.channel_id AND position = l.position)
                    FROM channel_log l WHERE message_id = finished_id
                ) THEN 'cancelled'
                -- Or the post that waits would be taken for a repeat of this one, and never made.
                WHEN (SELECT id <> draft_id AND refusal IS NULL FROM scheduled_posts
                      WHERE author_id = me.id AND client_request_id = draft.client_request_id)
                THEN 'id_waits'
                WHEN is_answer OR c.is_queue AND reply_to_id IS NOT NULL THEN NULL
                WHEN c.is_archived THEN 'archived'
                WHEN c.owner_id <> me.id THEN 'owner_only' END AS barred_as,
           CASE WHEN {{makes_job}} AND NOT is_answer THEN :job::bytea ELSE '' END AS mark,
           coalesce(CASE WHEN :any_finishes::boolean AND c.is_queue THEN (
               SELECT CASE WHEN channel_id = c.id THEN answer_id END FROM jobs
               WHERE message_id = finished_id
           ) END, draft_id) AS id,
           coalesce(
               (SELECT id FROM topics
                WHERE channel_id = c.id AND folded_name = folded_topic_name
                  AND NOT archived FOR KEY SHARE),
               (SELECT CASE WHEN channel_id = c.id THEN id END FROM topics
                WHERE id = draft.topic_id FOR KEY SHARE)
           ) AS found_topic_id,
           coalesce(followed.hops, 0) AS hops, followed.read_ids, followed.read_in,
           followed.read_at, followed.is_backlog, followed.turn_began_at
    FROM json_to_recordset(:drafts::json) AS draft (
             draft_id uuid, author_id uuid, owner_id uuid, channel_id uuid, topic_id uuid,
             folded_topic_name text, body_at integer, body_size integer, text text,
             is_answer boolean, streaming boolean, client_request_id text, request_hash text,
             channel_name text, reply_to_id uuid, operation text, finished_id uuid, in_quick_turn boolean,
             is_expected boolean
         )
    CROSS JOIN LATERAL (SELECT * FROM accounts WHERE id = draft.author_id OFFSET 0) me
    CROSS JOIN LATERAL (SELECT * FROM channels WHERE id = draft.channel_id OFFSET 0) c
    LEFT JOIN LATERAL (
        SELECT * FROM ({{following_quick_turn}}) quick WHERE :any_finishes::boolean
        UNION ALL ({{following}}) LIMIT 1
    ) followed ON true
    WHERE c.name = coalesce(channel_name, c.name) AND (me.kind = 'system' OR {{participates}})
),
inserted AS (
    INSERT INTO messages (
        id, channel_id, topic_id, author_id, body, words, client_request_id, request_hash, hops
    )
    SELECT id, channel_id, found_topic_id, author_id,
           substring(:bodies::bytea FROM body_at + 1 FOR body_size) || mark,
           to_tsvector('english', text), client_request_id, decode(request_hash, 'base64'), hops
    FROM permitted
    WHERE barred_as IS NULL AND found_topic_id IS NOT NULL
    -- Its request id is taken, or its id, which all answers to a job share.
    ON CONFLICT DO NOTHING
    RETURNING id, author_id, seq, created_at
),
m AS MATERIALIZED (
    SELECT id, draft_id, channel_id, found_topic_id AS topic_id, author_id, owner_id, barred_as,
           is_answer, streaming, operation, seq, mark AS body, created_at, read_ids, read_in, read_at, is_backlog,
           turn_began_at, reply_to_id
    FROM permitted FULL JOIN inserted USING (id, author_id)
),
to_route AS (
    INSERT INTO unrouted (channel_id, seq, message_id)
    SELECT channel_id, seq, id FROM m WHERE seq IS NOT NULL AND NOT streaming
),
to_trace AS (
    INSERT INTO causes (message_id, author_id, read_ids, read_in, read_at, is_backlog, turn_began_at, named_id)
    SELECT id, author_id, read_ids, read_in, read_at, is_backlog, turn_began_at,
           CASE WHEN reply_to_id = ANY (read_ids) OR read_at IS NOT NULL AND (
               SELECT channel_id = read_in AND read_at @> position FROM channel_log WHERE message_id = reply_to_id
           ) THEN reply_to_id END
    FROM m
    WHERE seq IS NOT NULL AND (read_ids <> '{}' OR read_at IS NOT NULL)
),
attempt AS (
    INSERT INTO activity (id, agent_id, owner_id, operation, outcome)
    SELECT id, author_id, owner_id, operation, 'succeeded' FROM m
    WHERE seq IS NOT NULL AND author_id <> owner_id AND NOT is_answer
),
event AS (
    INSERT INTO pending_events (kind, subject_id)
    SELECT 'message_posted', id FROM m WHERE seq IS NOT NULL ORDER BY seq
)
SELECT m.draft_id, m.barred_as, m.seq, {{access_stamp}} AS access_stamp, {{message_columns}} FROM m;

-- name: HoldBack
INSERT INTO streaming_posts (author_id, message_id, channel_id, seq)
VALUES (:caller_id::uuid, :message_id::uuid, :channel_id::uuid, :seq::bigint);

-- name: NoteAsks
{{add_asks}};

-- name: FirstPost
SELECT m.request_hash, {{message_columns}}
FROM (
    SELECT * FROM messages
    WHERE author_id = :caller_id::uuid AND client_request_id = :client_request_id::text
    UNION ALL
    SELECT * FROM messages WHERE id = :id::uuid
    LIMIT 1
) m;
