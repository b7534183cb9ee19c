-- name: MayEdit
SELECT m.author_id = me.id AND {{participates}}
FROM {{me}},
     (SELECT author_id, channel_id FROM messages WHERE id = :id::uuid OFFSET 0) m,
     LATERAL (SELECT * FROM channels WHERE id = m.channel_id OFFSET 0) c;

-- name: LockMessage
SELECT {{message_columns}} FROM messages m WHERE m.id = :id::uuid FOR NO KEY UPDATE;

-- name: ReplaceBody
UPDATE messages m SET body = :body::bytea, words = to_tsvector('english', :text::text)
WHERE m.id = :id::uuid
RETURNING {{message_columns}};

-- name: ReplaceAsks
WITH withdrawn AS (DELETE FROM asks WHERE id = ANY (:withdrawn::uuid[]))
INSERT INTO asks (id, message_id, asker_id)
SELECT unnest(:added::uuid[]), :message_id::uuid, :caller_id::uuid;
