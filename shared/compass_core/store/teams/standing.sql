-- name: OwnLimits
SELECT agent_id, kind, amount::float8, extract(epoch FROM period)::integer AS period_seconds
FROM limits WHERE agent_id = ANY (:ids::uuid[]);

-- name: OwnSchedules
SELECT id, request, cron, time_zone FROM scheduled_posts
WHERE author_id = :caller_id::uuid AND cron IS NOT NULL AND NOT is_reminder ORDER BY id;

-- name: OwnChannels
-- Of those at the root, one that is older than the record of creators may be anybody's.
SELECT id FROM channels c
WHERE id = ANY (:ids::uuid[]) AND purpose = 'ordinary' AND group_id IS NULL
  AND coalesce((SELECT owner_id FROM accounts WHERE id = c.anchor_id), creator_id, :caller_id::uuid)
      = :caller_id::uuid;

-- name: OwnTeams
SELECT record FROM teams WHERE owner_id = :caller_id::uuid;
