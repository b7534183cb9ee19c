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
WITH behind AS MATERIALIZED (
    SELECT agent_id, channel_id, NOT is_steer AS is_deliver, range_agg(positions) AS positions,
           coalesce(range_agg(positions) FILTER (WHERE is_steer), '{}') AS steers
    FROM ({{unacked_mail}}) mail WHERE agent_id = ANY (:agent_ids::uuid[])
    GROUP BY agent_id, channel_id, is_steer
)
SELECT o.agent_id, o.channel_id, o.is_deliver, coalesce(state.first_unoffered, 0) AS position,
       now() - due.since AS waited
FROM behind o
CROSS JOIN LATERAL (
    SELECT (unacked ->> o.channel_id::text)::int8multirange AS unacked,
           -- A node may not have heard that what fills the agent's budget is no longer owed.
           CASE WHEN held_back IS NOT NULL AND NOT EXISTS (
               SELECT FROM jsonb_each_text(unacked) AS reported
               WHERE NOT reported.value::int8multirange <@ (
                   SELECT coalesce(range_agg(positions), '{}')
                   FROM (SELECT reported.key::uuid AS id OFFSET 0) channel, LATERAL (
                       SELECT positions FROM ({{unacked_mail}}) mail
                       WHERE agent_id = o.agent_id AND channel_id = channel.id OFFSET 0
                   ) owed
               )
           ) THEN held_back END AS held_back
    FROM readers
    WHERE agent_id = o.agent_id AND NOT (SELECT {{is_held}} FROM accounts a WHERE id = o.agent_id)
    OFFSET 0
) reader
CROSS JOIN LATERAL ({{retry_positions}}) failed
CROSS JOIN LATERAL (
    -- New steers pass a budget that is used up.
    SELECT {{not_held_back}} * CASE
               WHEN reader.held_back IS NULL THEN o.positions ELSE o.steers - failed.positions
           END AS positions
    WHERE reader.held_back IS DISTINCT FROM 'all'
    OFFSET 0
) free
CROSS JOIN LATERAL (
    SELECT lower(free.positions - coalesce(reader.unacked, '{}')) AS first_unoffered OFFSET 0
) state
CROSS JOIN LATERAL (
    SELECT least(
        (SELECT coalesce((SELECT dealt_at FROM jobs WHERE message_id = l.message_id), routed_at)
         FROM channel_log l
         WHERE channel_id = o.channel_id AND position = state.first_unoffered),
        -- The mail of a failed turn is due again although it has been offered.
        CASE WHEN free.positions && failed.positions
             THEN (SELECT retry_at FROM turns WHERE agent_id = o.agent_id) END
    ) AS since
    OFFSET 0
) due
WHERE due.since < now() - :waited::interval;

-- name: WorkspacesWithNewParked
SELECT * FROM workspaces_with_new_parked();

-- name: WorkspacesWithAgedEvents
SELECT * FROM workspaces_with_aged_events(:age::interval);

-- name: WorkspacesWithPendingEvents
SELECT * FROM workspaces_with_pending_events();

-- name: WorkspacesWithOldEvents
SELECT * FROM workspaces_with_old_events(:age::interval);

-- name: WorkspacesWithOldActivity
SELECT * FROM workspaces_with_old_activity(:age::interval);

-- name: PruneNodes
WITH gone AS (DELETE FROM api_nodes WHERE alive_until < now() - interval '1 hour' RETURNING id)
SELECT (SELECT count(*) FROM take_displacements(gone.id)) FROM gone;
