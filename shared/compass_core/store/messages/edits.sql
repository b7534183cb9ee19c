-- name: EditorsRights
SELECT m.author_id = me.id AND {{is_listed}} AND {{participates}} AND {{access_rule}} IS NULL AS may_edit,
       coalesce(c.owner_id = me.id, true) AND NOT c.is_archived AS may_post
FROM {{me}},
     (SELECT id, author_id, channel_id FROM messages WHERE id = :id::uuid OFFSET 0) m,
     LATERAL (SELECT * FROM channels WHERE id = m.channel_id OFFSET 0) c;

-- name: LockMessage
SELECT {{message_columns}} FROM messages m WHERE m.id = :id::uuid FOR NO KEY UPDATE;

-- name: ReplaceBody
UPDATE messages m SET body = :body::bytea, words = to_tsvector('english', :text::text)
WHERE m.id = :id::uuid
RETURNING {{message_columns}};

-- name: ReplaceCopies
UPDATE messages SET body = :body::bytea
WHERE id = ANY ((SELECT {{edit_copy_ids}} FROM (SELECT :id::uuid AS id) m)::uuid[]);

-- name: NamedBefore
{{names_that_steered}};

-- name: PostCopy
WITH copied AS (
    INSERT INTO messages (id, channel_id, topic_id, author_id, body)
    SELECT :copy_id::uuid, channel_id, topic_id, author_id, :body::bytea FROM messages WHERE id = :id::uuid
    RETURNING id, channel_id, seq
),
unlisted AS (INSERT INTO edit_copies (message_id, edited_id) SELECT id, :id::uuid FROM copied)
INSERT INTO unrouted (channel_id, seq, message_id) SELECT channel_id, seq, id FROM copied;

-- name: ReplaceAsks
WITH withdrawn AS (DELETE FROM asks WHERE id = ANY (:withdrawn::uuid[]))
{{add_asks}};
