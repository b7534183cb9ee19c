-- name: Previews
SELECT {{message_columns}},
       (SELECT name FROM channels
        WHERE id = m.channel_id AND purpose <> 'dm'
          AND NOT (purpose = 'retired' AND starts_with(name, 'dm--'))) AS channel_name
FROM (
    SELECT stored.id, channel_id, topic_id, author_id, created_at, ordinal,
           CASE WHEN sum(octet_length(body)) OVER (ORDER BY ordinal) <= :bytes::bigint THEN body ELSE '' END AS body
    FROM unnest(:ids::uuid[]) WITH ORDINALITY AS asked (id, ordinal),
         LATERAL (SELECT * FROM messages WHERE id = asked.id OFFSET 0) stored
) m
ORDER BY ordinal;
