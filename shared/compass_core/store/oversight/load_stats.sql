-- name: RecentPosts
SELECT * FROM recent_posts(:first_id::uuid, :most::integer);

-- name: WaitingPosts
SELECT * FROM waiting_posts(:most::integer);

-- name: OwedMail
-- Counts ranges, not messages.
WITH {{owed_mail}}
SELECT channel_id, agent_id,
       (SELECT sum(upper(run) - lower(run)) FROM unnest(positions) run)::bigint AS owed
FROM owed;
