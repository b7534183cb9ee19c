-- name: RecentPosts
SELECT * FROM recent_posts(:first_id::uuid, :most::integer);

-- name: WaitingPosts
SELECT * FROM waiting_posts(:most::integer);

-- name: OwedMail
-- Counts ranges, not messages, and walks the tree only for those who are behind.
WITH behind AS MATERIALIZED (
    SELECT agent_id, channel_id, range_agg(positions) AS positions
    FROM (
        SELECT cur.agent_id, cur.channel_id, {{unsettled}} AS positions
        FROM cursors cur,
             LATERAL (SELECT head FROM channel_heads WHERE channel_id = cur.channel_id OFFSET 0) h
        WHERE cur.agent_id = ANY (:agent_ids::uuid[])
          AND NOT cur.settled @> int8range(0, h.head + 1)
        UNION ALL
        SELECT agent_id, channel_id, range_agg(int8range(position, position + 1))
        FROM steers WHERE agent_id = ANY (:agent_ids::uuid[])
        GROUP BY agent_id, channel_id
    ) lanes
    GROUP BY agent_id, channel_id
)
SELECT b.channel_id, b.agent_id,
       (SELECT sum(upper(run) - lower(run)) FROM unnest(b.positions) run)::bigint AS owed
FROM behind b,
     LATERAL (SELECT * FROM accounts WHERE id = b.agent_id OFFSET 0) me,
     LATERAL (SELECT * FROM channels WHERE id = b.channel_id OFFSET 0) c
WHERE {{has_grant}} AND {{participates}};
