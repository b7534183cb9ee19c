-- name: RecordLatency
-- Nodes add to the same rows, and take their locks in the same order.
WITH pruned AS (
    DELETE FROM fanout_latency
    WHERE tenant_id = current_tenant() AND minute < now() - :kept::interval
)
INSERT INTO fanout_latency (minute, above, up_to, hand_overs)
SELECT date_trunc('minute', now()), bucket.*
FROM unnest(:above::float8[], :up_to::float8[], :hand_overs::bigint[]) AS bucket
ORDER BY 2, 3
ON CONFLICT (tenant_id, minute, above, up_to) DO UPDATE
SET hand_overs = fanout_latency.hand_overs + excluded.hand_overs;

-- name: LatencySince
SELECT extract(epoch FROM date_bin(:step::interval, minute, :since::timestamptz))::bigint AS at,
       above, up_to, sum(hand_overs)::bigint AS hand_overs
FROM fanout_latency
WHERE tenant_id = current_tenant() AND minute >= :since::timestamptz
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- name: AgentsOfWorkspace
SELECT agent_id AS id, agent_id AS sort_key FROM grants
WHERE workspace_id = current_tenant() AND agent_id > :after::uuid
ORDER BY agent_id LIMIT :most::bigint;

-- name: AgentsOfOwner
SELECT id, handle AS sort_key FROM accounts
WHERE owner_id = :owner_id::uuid AND handle > :after::text
ORDER BY handle LIMIT :most::bigint;

-- name: AgentsBehind
-- Those that have waited longest, each with the totals of all that are behind.
WITH {{owed_mail}},
by_agent AS (
    SELECT o.agent_id,
           sum((SELECT sum(upper(run) - lower(run)) FROM unnest(due.positions) run)) AS messages,
           min((
               SELECT queued_at FROM channel_log
               WHERE channel_id = o.channel_id AND position = lower(due.positions)
           )) AS oldest_at
    FROM owed o, LATERAL (SELECT o.positions - {{put_aside_positions}} AS positions OFFSET 0) due
    WHERE NOT isempty(due.positions)
    GROUP BY o.agent_id
)
SELECT b.*, {{fleet_agent_columns}},
       {{presence_now}} <> 'offline' AS online
FROM (
    SELECT agent_id, messages::bigint,
           (extract(epoch FROM coalesce(oldest_at, now())) * 1000)::bigint AS oldest_at_unix_ms,
           count(*) OVER () AS all_agents, (sum(messages) OVER ())::bigint AS all_messages
    FROM by_agent ORDER BY oldest_at, messages DESC, agent_id LIMIT :most::bigint
) b,
LATERAL (SELECT * FROM accounts WHERE id = b.agent_id OFFSET 0) a;

-- name: PausedAgents
SELECT {{fleet_agent_columns}}, a.all_agents
FROM (
    SELECT *, count(*) OVER () AS all_agents
    FROM (SELECT * FROM accounts WHERE tenant_id = current_tenant() AND paused OFFSET 0) paused
    WHERE kind = 'agent' AND (:owner_id::uuid IS NULL OR owner_id = :owner_id::uuid)
    ORDER BY handle, id LIMIT :most::bigint
) a;

-- name: LongestUnrouted
SELECT greatest(0, extract(epoch FROM now() - oldest_at))::float8 FROM unrouted_here(NULL);

-- name: Unrouted
SELECT posts, coalesce((extract(epoch FROM oldest_at) * 1000)::bigint, 0) AS oldest_at_unix_ms
FROM unrouted_here(:owner_id::uuid);
