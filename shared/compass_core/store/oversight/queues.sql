-- name: QueueCounts
SELECT counted.*, (SELECT count(*) FROM ({{workers}}) workers) AS workers
FROM (SELECT * FROM channels WHERE id = :channel_id::uuid AND is_queue OFFSET 0) c,
     LATERAL (
         SELECT count(*) FILTER (WHERE state = 'waiting') AS waiting,
                (extract(epoch FROM min(queued_at) FILTER (WHERE state = 'waiting')) * 1000)::bigint
                    AS oldest_at_unix_ms,
                count(*) FILTER (WHERE state = 'held') AS running,
                count(*) FILTER (WHERE state = 'resting') AS resting,
                count(*) FILTER (WHERE state IN ('parked', 'rejected')) AS parked
         FROM (
             SELECT state, queued_at FROM jobs WHERE channel_id = c.id AND ended_at IS NULL
             ORDER BY state, position LIMIT :most::integer
         ) unfinished
     ) counted;
