-- name: OverdueChannels
SELECT * FROM overdue_channels(:waited::interval, :most::integer);

-- name: LapsedTurns
SELECT * FROM lapsed_turns(:most::integer);

-- name: OutdatedPresences
SELECT * FROM outdated_presences(:most::integer);

-- name: AgentsAfter
SELECT * FROM agents_after(:agent_id::uuid, :workspace_id::uuid, :most::integer);

-- name: ListeningAgentsAfter
SELECT * FROM listening_agents_after(:agent_id::uuid, :workspace_id::uuid, :most::integer);

-- name: AgentsShortOfCursors
SELECT DISTINCT marked.account_id
FROM (
    SELECT account_id, channel_id, owed_after FROM channel_members
    WHERE account_id = ANY (:agent_ids::uuid[])
    UNION ALL
    SELECT account_id, channel_id, owed_after FROM channel_subscriptions
    WHERE account_id = ANY (:agent_ids::uuid[])
) marked
WHERE marked.owed_after IS NOT NULL AND (
    SELECT count(*) = 0 FROM cursors
    WHERE agent_id = marked.account_id AND channel_id = marked.channel_id
);

-- name: UnofferedMail
-- Walks no tree: a worker judges the few pairs that come out.
WITH behind (agent_id, channel_id, is_deliver, positions) AS MATERIALIZED (
    SELECT cur.agent_id, cur.channel_id, true, {{unsettled}}
    FROM cursors cur,
         LATERAL (SELECT head FROM channel_heads WHERE channel_id = cur.channel_id OFFSET 0) h
    WHERE cur.agent_id = ANY (:agent_ids::uuid[]) AND NOT cur.settled @> int8range(0, h.head + 1)
    UNION ALL
    SELECT agent_id, channel_id, false, range_agg(int8range(position, position + 1))
    FROM steers WHERE agent_id = ANY (:agent_ids::uuid[])
    GROUP BY agent_id, channel_id
)
SELECT b.agent_id, b.channel_id, b.is_deliver
FROM behind b
LEFT JOIN LATERAL (SELECT * FROM turns WHERE agent_id = b.agent_id OFFSET 0) t ON true
CROSS JOIN LATERAL (
    SELECT (unacked ->> b.channel_id::text)::int8multirange AS unacked FROM readers
    WHERE agent_id = b.agent_id AND NOT (SELECT paused FROM accounts WHERE id = b.agent_id) OFFSET 0
) r
CROSS JOIN LATERAL (
    SELECT count(*) > count(parked_at) AS any_due,
           coalesce(
               range_agg(int8range(position, position + 1)) FILTER (WHERE parked_at IS NOT NULL), '{}'
           ) AS parked
    FROM retries WHERE agent_id = b.agent_id AND channel_id = b.channel_id
) failed
CROSS JOIN LATERAL (
    SELECT t.id IS NOT NULL AND t.outcome IS NULL AS busy,
           lower(b.positions - coalesce(r.unacked, '{}') - failed.parked) AS first_unoffered
    OFFSET 0
) state
WHERE NOT (b.is_deliver AND state.busy) AND now() - :waited::interval > (
    SELECT routed_at FROM channel_log
    WHERE channel_id = b.channel_id AND position = state.first_unoffered
)
-- The mail of a failed turn is due again although it has been offered.
OR NOT state.busy AND t.retry_at < now() - :waited::interval AND failed.any_due;

-- name: WorkspacesWithPendingEvents
SELECT * FROM workspaces_with_pending_events();

-- name: WorkspacesWithOldEvents
SELECT * FROM workspaces_with_old_events(:age::interval);

-- name: WorkspacesWithOldActivity
SELECT * FROM workspaces_with_old_activity(:age::interval);

-- name: PruneNodes
DELETE FROM api_nodes WHERE alive_until < now() - interval '1 hour';
