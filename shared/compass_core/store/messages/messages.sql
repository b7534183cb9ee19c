-- name: PlaceOfMessage
SELECT channel_id, seq FROM messages WHERE id = :id::uuid;

-- name: MessageById
SELECT {{message_columns}} FROM messages m WHERE m.id = :id::uuid;

-- name: ChannelHistory
WITH page AS (
    SELECT m.*, -m.seq AS ordinal
    FROM messages m
    WHERE m.channel_id = :channel_id::uuid AND m.seq < :seq::bigint AND {{in_snapshot}}
      AND {{is_listed}}
    ORDER BY m.seq DESC LIMIT :most::bigint
)
{{messages_that_fit}};

-- name: TopicHistory
WITH page AS (
    SELECT m.*, -m.seq AS ordinal
    FROM messages m
    WHERE m.topic_id = :topic_id::uuid AND m.seq < :seq::bigint AND {{in_snapshot}}
      AND (SELECT channel_id FROM topics WHERE id = :topic_id::uuid) = :channel_id::uuid AND {{is_listed}}
    ORDER BY m.seq DESC LIMIT :most::bigint
)
{{messages_that_fit}};

-- name: LaterChannelHistory
WITH page AS (
    SELECT m.*, m.seq AS ordinal
    FROM messages m
    WHERE m.channel_id = :channel_id::uuid AND m.seq > :seq::bigint AND {{in_snapshot}}
      AND {{is_listed}}
    ORDER BY m.seq LIMIT :most::bigint
)
{{messages_that_fit}};

-- name: LaterTopicHistory
WITH page AS (
    SELECT m.*, m.seq AS ordinal
    FROM messages m
    WHERE m.topic_id = :topic_id::uuid AND m.seq > :seq::bigint AND {{in_snapshot}}
      AND (SELECT channel_id FROM topics WHERE id = :topic_id::uuid) = :channel_id::uuid AND {{is_listed}}
    ORDER BY m.seq LIMIT :most::bigint
)
{{messages_that_fit}};
