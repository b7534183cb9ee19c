-- name: FindAsk
SELECT a.message_id,
       (SELECT channel_id FROM messages WHERE id = a.message_id),
       (SELECT kind = 'agent' FROM accounts WHERE id = a.asker_id) AS asker_is_agent
FROM asks a WHERE a.id = :id::uuid;

-- name: MarkAnswered
UPDATE asks SET answered = true WHERE id = :id::uuid;
