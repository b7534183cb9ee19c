-- name: LoadLetters
SELECT m.position, {{letter_columns}}
FROM (
    SELECT stored.*, asked.position,
           sum(octet_length(stored.body)) OVER (ORDER BY asked.ordinal)
               - octet_length(stored.body) AS bytes_before
    FROM unnest(:channel_ids::uuid[], :positions::bigint[])
             WITH ORDINALITY AS asked (channel_id, position, ordinal),
         LATERAL (
             SELECT * FROM messages WHERE id = (
                 SELECT message_id FROM channel_log
                 WHERE channel_id = asked.channel_id AND position = asked.position
             ) OFFSET 0
         ) stored
) m
WHERE m.bytes_before < :most_bytes;
