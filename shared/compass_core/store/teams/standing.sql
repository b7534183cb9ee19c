-- name: OwnLimits
SELECT agent_id, kind, amount::float8, extract(epoch FROM period)::integer AS period_seconds
FROM limits WHERE agent_id = ANY (:ids::uuid[]);

-- name: OwnSchedules
SELECT id, request, cron, time_zone FROM scheduled_posts
WHERE author_id = :caller_id::uuid AND cron IS NOT NULL AND NOT is_reminder ORDER BY id;
