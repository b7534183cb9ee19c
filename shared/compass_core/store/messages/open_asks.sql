-- name: MessagesWithOpenAsks
-- It reads the workspace's open asks, and no history.
SELECT waiting.message_id
FROM (
    SELECT DISTINCT message_id FROM asks
    WHERE tenant_id = current_tenant() AND NOT answered AND message_id > :after::uuid
    ORDER BY message_id
) waiting
WHERE (
    SELECT c.id = coalesce(:channel_id::uuid, c.id) AND {{participates}}
    FROM {{me}},
         (SELECT channel_id FROM messages WHERE id = waiting.message_id OFFSET 0) m,
         LATERAL (SELECT * FROM channels WHERE id = m.channel_id OFFSET 0) c
)
ORDER BY waiting.message_id LIMIT :most::bigint;

-- name: AskMessagesThatFit
WITH page AS (
    SELECT m.*, asked.ordinal
    FROM unnest(:ids::uuid[]) WITH ORDINALITY AS asked (id, ordinal),
         LATERAL (SELECT * FROM messages WHERE id = asked.id OFFSET 0) m
)
{{messages_that_fit}};
