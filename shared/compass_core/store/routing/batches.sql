-- name: AwaitPost
SELECT await_post(:channel_id::uuid);

-- name: NextWaiting
-- A body comes only if it has a mention's sign, and not at all if it is about to be put by.
SELECT seq, message_id, author_id, paused,
       CASE WHEN NOT paused AND position(:sign::bytea IN body) + position(:wide_sign::bytea IN body) > 0
            THEN body END AS body,
       (SELECT coalesce(cardinality(read_ids), 0) + coalesce(upper(read_at) - lower(read_at), 0)
        FROM causes WHERE message_id = waiting.message_id AND root_id IS NULL) AS had_read,
       (SELECT true FROM limits WHERE tenant_id = current_tenant() AND ARRAY[kind] = ARRAY['posts'] LIMIT 1) AS may_be_limited,
       (SELECT is_queue FROM channels WHERE id = :channel_id::uuid)
FROM (
    SELECT u.seq, u.message_id, m.author_id, m.body, m.paused,
           sum(m.size) OVER (ORDER BY u.seq) - m.size AS bytes_before
    FROM (
        SELECT seq, message_id FROM unrouted
        WHERE channel_id = :channel_id::uuid AND coalesce(retry_at <= now(), true)
        ORDER BY seq LIMIT :most::integer
    ) u,
    LATERAL (
        SELECT author_id, body, a.paused, CASE WHEN a.paused THEN 0 ELSE octet_length(body) END AS size
        FROM messages, LATERAL (SELECT paused FROM accounts WHERE id = author_id OFFSET 0) a
        WHERE id = u.message_id OFFSET 0
    ) m
) waiting
WHERE bytes_before < :bytes::integer
ORDER BY seq;
