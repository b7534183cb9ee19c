-- name: Backlog
SELECT * FROM backlog_counts(:most::integer);

-- name: WaitingJobs
SELECT coalesce(sum(jobs), 0)::bigint, coalesce(max(oldest_seconds), 0) FROM waiting_jobs(:most::integer);

-- name: Stalls
SELECT * FROM stalled_seconds(current_tenant());

-- name: Lag
-- Only the agents that are behind are walked, to leave out what a move withholds from them.
WITH RECURSIVE behind (agent_id, channel_id, positions) AS MATERIALIZED (
    SELECT agent_id, channel_id, positions FROM ({{mail_in_cursors}}) mail
    WHERE agent_id = ANY (:agent_ids::uuid[])
),
asked_accounts (id) AS (SELECT DISTINCT agent_id FROM behind),
{{ascent}},
-- Grouped rather than joined, since no plan knows how many rows either side has.
owed AS (
    SELECT agent_id, channel_id, range_agg(positions) AS positions
    FROM (
        SELECT agent_id, channel_id, positions FROM behind
        UNION ALL
        SELECT account_id, channel_id, NULL FROM participations WHERE owed_after IS NOT NULL
    ) either
    GROUP BY agent_id, channel_id
    HAVING bool_or(positions IS NULL) AND bool_or(positions IS NOT NULL)
),
by_agent AS (
    SELECT agent_id, sum(messages) AS messages
    FROM (
        SELECT o.agent_id, (
            SELECT sum(upper(run) - lower(run))
            FROM unnest(o.positions - {{put_aside_positions}}) AS run
        ) AS messages
        FROM owed o
        UNION ALL
        SELECT unnest(:agent_ids::uuid[]), 0
    ) counted
    GROUP BY agent_id
)
SELECT CASE WHEN (SELECT {{is_held}} OR mentions_only FROM accounts a WHERE id = counts.agent_id) THEN 'paused'
            WHEN (
                SELECT alive_until > now() FROM api_nodes
                WHERE id = (SELECT node_id FROM readers WHERE agent_id = counts.agent_id)
            ) THEN 'listening'
            ELSE 'absent' END AS state,
       count(*), sum(messages)::bigint, max(messages)::bigint
FROM by_agent counts
GROUP BY 1;
