-- name: AgentDigests
WITH did AS (
    SELECT agent_id AS id,
           sum(count) FILTER (WHERE outcome = 'succeeded' AND is_post AND (
               -- A repeat is recorded too, but not under the id of a message.
               SELECT true FROM messages WHERE id = activity.id
           )) AS posts,
           sum(count) FILTER (WHERE outcome = 'succeeded' AND NOT is_post) AS changes,
           sum(count) FILTER (WHERE outcome = 'refused') AS refused,
           sum(count) FILTER (WHERE outcome = 'failed') AS failed
    FROM activity, LATERAL (SELECT operation IN ('PostMessage', 'PostRequest')) its (is_post)
    WHERE tenant_id = current_tenant() AND id >= :first_id::uuid
      AND (:is_admin::boolean OR owner_id = :owner_id::uuid)
    GROUP BY agent_id
),
spent AS (
    SELECT agent_id AS id, {{usage_sums}} FROM usage_reports
    WHERE tenant_id = current_tenant() AND id >= :first_id::uuid AND {{may_see_usage}}
    GROUP BY agent_id
),
troubled AS (
    SELECT * FROM (
        SELECT a.id, a.paused,
               (SELECT count(*) FROM retries
                WHERE tenant_id = current_tenant() AND agent_id = a.id AND parked_at IS NOT NULL AND NOT discarded
               ) AS parked,
               (SELECT failures FROM turns WHERE agent_id = a.id) AS failures
        FROM accounts a
        WHERE owner_id = ANY (:owner_id::uuid || ARRAY(
            SELECT id FROM accounts WHERE :is_admin::boolean AND tenant_id = current_tenant() AND kind = 'user'
        ))
        OFFSET 0
    ) agents
    WHERE paused OR parked > 0 OR failures > 0
),
holding AS (
    SELECT author_id AS id, count(*) AS held FROM paused_posts
    WHERE tenant_id = current_tenant() AND (:is_admin::boolean OR owner_id = :owner_id::uuid)
    GROUP BY author_id
)
SELECT digest.*, (SELECT {{agent_name}} FROM accounts a WHERE a.id = digest.id) AS name
FROM (
    SELECT * FROM did FULL JOIN spent USING (id) FULL JOIN troubled USING (id) FULL JOIN holding USING (id)
    ORDER BY (parked > 0 OR failures > 0 OR held > 0) IS NOT TRUE, cost_usd DESC NULLS LAST, posts DESC NULLS LAST, id
    LIMIT :most::integer
) digest;

-- name: UnapprovedAllowances
SELECT {{allowance_columns}} FROM accounts a
WHERE a.tenant_id = current_tenant() AND a.spawn_requested IS NOT NULL AND a.spawn_requested > a.spawn_approved
ORDER BY a.id LIMIT :most::bigint;
