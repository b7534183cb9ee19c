-- name: SweepChannels
WITH RECURSIVE asked_accounts (id) AS (SELECT unnest(:agent_ids::uuid[])),
{{ascent}}
SELECT p.account_id, p.channel_id,
       (SELECT count(*) > 0 FROM cursors WHERE agent_id = p.account_id AND channel_id = p.channel_id)
FROM participations p
WHERE p.owed_after IS NOT NULL;

-- name: InSweepSet
-- A queue counts for every participant, since a requester is owed its answers there.
SELECT pair.agent_id, pair.channel_id, c.is_queue OR {{owed_after}} IS NOT NULL
FROM unnest(:agent_ids::uuid[], :channel_ids::uuid[]) AS pair (agent_id, channel_id),
     LATERAL (SELECT * FROM accounts WHERE id = pair.agent_id OFFSET 0) me,
     LATERAL (SELECT * FROM channels WHERE id = pair.channel_id OFFSET 0) c
WHERE {{participates}};

-- name: HoldHead
-- Keeps routing out until commit. Otherwise it could miss a cursor that is about to appear, and
-- leave that agent owed its own post.
SELECT head FROM channel_heads WHERE channel_id = :channel_id::uuid FOR SHARE;

-- name: MarkSweepSet
-- The one definition of the sweep set: subscribed, home or mandatory. An agent that is already
-- in it keeps its mark, so subscribing again moves nothing.
WITH members AS (
    UPDATE channel_members m
    SET owed_after = CASE WHEN m.owed_after IS NULL THEN :head::bigint END
    WHERE m.channel_id = :channel_id::uuid AND m.account_id = ANY (:account_ids::uuid[])
      AND m.is_agent
      AND (m.owed_after IS NULL) = (
          m.subscribed
          OR (SELECT home_channel_id = :channel_id::uuid FROM accounts WHERE id = m.account_id)
          OR (SELECT mandatory FROM channels WHERE id = :channel_id::uuid)
      )
)
UPDATE channel_subscriptions s
SET owed_after = CASE WHEN s.owed_after IS NULL THEN :head::bigint END
WHERE s.channel_id = :channel_id::uuid AND s.account_id = ANY (:account_ids::uuid[])
  AND (SELECT kind FROM accounts WHERE id = s.account_id) = 'agent'
  AND (s.owed_after IS NULL) = s.subscribed;

-- name: ReconcileCursors
-- Returns whether anyone forfeited anything. In a queue only removal does that, so that a worker who
-- unsubscribes can finish its job.
WITH judged AS MATERIALIZED (
    SELECT pair.agent_id, {{owed_after}} AS owed_after, c.is_queue,
           NOT c.is_tree AND NOT (
               SELECT count(*) > 0 FROM channel_members
               WHERE channel_id = c.id AND account_id = pair.agent_id
           ) AS removed
    FROM (SELECT id, is_tree, is_queue FROM channels WHERE id = :channel_id::uuid OFFSET 0) c,
         LATERAL (SELECT DISTINCT unnest(:account_ids::uuid[]), c.id) pair (agent_id, channel_id)
),
forfeiting AS (SELECT agent_id FROM judged WHERE owed_after IS NULL AND (removed OR NOT is_queue)),
opened AS (
    INSERT INTO cursors (agent_id, channel_id, settled)
    SELECT agent_id, :channel_id::uuid,
           int8multirange(int8range(0, owed_after + 1)) + {{unowed_positions}}
    FROM judged WHERE owed_after IS NOT NULL
    ORDER BY agent_id
    ON CONFLICT (agent_id, channel_id, tenant_id) DO UPDATE
    SET settled = cursors.settled + excluded.settled
    WHERE NOT cursors.settled @> excluded.settled AND NOT upper_inf(cursors.settled)
),
no_cursors AS (
    DELETE FROM cursors
    WHERE channel_id = :channel_id::uuid
      AND agent_id = ANY (ARRAY(TABLE forfeiting))
    RETURNING 1
),
no_steers AS (
    DELETE FROM steers
    WHERE channel_id = :channel_id::uuid
      AND agent_id = ANY (ARRAY(SELECT agent_id FROM judged WHERE removed))
    RETURNING 1
),
no_groups AS (
    UPDATE group_cursors SET settled = int8multirange(int8range(0, :head::bigint + 1))
    WHERE channel_id = :channel_id::uuid
      AND agent_id = ANY (ARRAY(SELECT agent_id FROM judged WHERE removed))
    RETURNING 1
),
unparked AS (
    DELETE FROM retries location
    WHERE channel_id = :channel_id::uuid AND agent_id = ANY (ARRAY(TABLE forfeiting))
      AND (agent_id IN (SELECT agent_id FROM judged WHERE removed)
           OR NOT coalesce(owed_as = 'steer', {{steer_owed}}))
    RETURNING agent_id, channel_id, position
),
to_review AS ({{review_unparked_jobs}})
SELECT {{in_order_of_acks}} > 0 OR EXISTS (SELECT FROM judged WHERE removed);

-- name: HoldRetention
-- A removal that is under way would not settle a cursor that it cannot see yet.
SELECT FROM channel_retention WHERE channel_id = :channel_id::uuid FOR SHARE;

-- name: RestoreCursors
-- Acks since the subscription cannot be recovered, so those messages come again, or expire again.
WITH expiring_again AS (
    UPDATE expirations SET due_at = now() WHERE channel_id = :channel_id::uuid AND due_at IS NULL
)
INSERT INTO cursors (agent_id, channel_id, settled)
SELECT pair.agent_id, pair.channel_id,
       int8multirange(int8range(0, entered.owed_after + 1)) + {{unowed_positions}} + (
           SELECT coalesce(range_agg(int8range(l.position, l.position + 1)), '{}')
           FROM channel_log l
           WHERE l.channel_id = pair.channel_id AND l.position > entered.owed_after
             AND (SELECT author_id FROM messages WHERE id = l.message_id) = pair.agent_id
       )
FROM (SELECT unnest(:agent_ids::uuid[]), :channel_id::uuid) pair (agent_id, channel_id),
     LATERAL (SELECT {{owed_after}} AS owed_after OFFSET 0) entered
WHERE entered.owed_after IS NOT NULL
ON CONFLICT DO NOTHING;
