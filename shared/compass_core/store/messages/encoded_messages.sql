-- name: LoadEncoded
SELECT m.position, {{encoded_columns}}, date_part('epoch', m.routed_at) AS routed_at
FROM (
    SELECT stored.*, asked.position,
           sum(octet_length(stored.body)) OVER (ORDER BY asked.ordinal)
               - octet_length(stored.body) AS bytes_before
    FROM unnest(:channel_ids::uuid[], :positions::bigint[])
             WITH ORDINALITY AS asked (channel_id, position, ordinal),
         LATERAL (
             SELECT message.*, l.queued_at, l.routed_at
             FROM channel_log l,
                  LATERAL (SELECT * FROM messages WHERE id = l.message_id OFFSET 0) message
             WHERE l.channel_id = asked.channel_id AND l.position = asked.position OFFSET 0
         ) stored
) m
WHERE m.bytes_before < :most_bytes;
