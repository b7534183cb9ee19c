-- Shared definitions of queues. A cursor in a queue has no end, and so owes nothing but its holes.

-- name: queue_cursor
'{[0,)}'::int8multirange

-- name: owe_positions
-- Makes holes for `owing (agent_id, channel_id, positions)`, which has each pair once.
INSERT INTO cursors (agent_id, channel_id, settled)
SELECT agent_id, channel_id, {{queue_cursor}} - positions FROM owing ORDER BY agent_id, channel_id
ON CONFLICT (agent_id, channel_id, tenant_id) DO UPDATE SET settled = cursors.settled * excluded.settled

-- name: makes_job
-- Whether a post to the `channels` row `c`, with a `reply_to_id`, does.
(c.is_queue AND reply_to_id IS NULL)

-- name: is_waiting
-- Of a `jobs` row.
state = 'waiting' AND ended_at IS NULL

-- name: is_failing
-- Of a `jobs` row.
error IS NOT NULL AND state IN ('waiting', 'resting', 'held')

-- name: may_read
-- Whether the agent of an `accounts` row `me` has access to the `channels` row `c`.
({{has_grant}} AND (SELECT suspended_at IS NULL FROM identities WHERE id = me.id) AND {{participates}})

-- name: may_answer
-- Whether the grant of the agent `me.id` lets it. A queue's access list has no readers.
((
    SELECT {{granted_level}} <> 'read'
    FROM (SELECT * FROM identities WHERE id = me.id OFFSET 0) i,
         (SELECT * FROM grants WHERE agent_id = me.id AND workspace_id = current_tenant() OFFSET 0) g
) IS TRUE)

-- name: is_request
-- Of a `jobs` row `j`.
((SELECT true FROM requests WHERE message_id = j.message_id) IS NOT NULL)

-- name: wants_jobs
-- Whether that agent is subscribed there, and not held.
(NOT (SELECT {{is_held}} FROM (SELECT me.id, me.paused) a) AND (SELECT {{owed_after}} FROM (SELECT me.id, c.id) pair (agent_id, channel_id)) IS NOT NULL)

-- name: workers
-- The `accounts` rows of the agents that are subscribed to the queue `c`, and have access.
SELECT me.*
FROM (
    SELECT account_id FROM channel_members WHERE channel_id = c.id AND owed_after IS NOT NULL
    UNION ALL
    SELECT account_id FROM channel_subscriptions WHERE channel_id = c.id AND owed_after IS NOT NULL
) subscribed, LATERAL (SELECT * FROM accounts WHERE id = subscribed.account_id OFFSET 0) me
WHERE {{may_read}}

-- name: has_untried_worker
-- Whether a worker of the queue `c` is online who is none of `tried.ids`, and may take the job `j`.
((SELECT true FROM ({{workers}} OFFSET 0) a
  WHERE a.id <> ALL (tried.ids) AND NOT {{is_held}} AND {{is_connected}}
    AND (NOT {{is_request}} OR (SELECT {{may_answer}} FROM (SELECT a.id) me))
  LIMIT 1) IS NOT NULL)

-- name: first_waiting_jobs
-- Rows of (channel_id, position, queued_at): one for each queue of `agent.id` in which a job waits.
SELECT pair.channel_id, first.position, first.queued_at
FROM (
    SELECT agent_id, channel_id FROM cursors WHERE agent_id = agent.id AND upper_inf(settled) OFFSET 0
) pair, LATERAL (
    SELECT position, queued_at FROM jobs
    WHERE channel_id = pair.channel_id AND {{is_waiting}} ORDER BY position LIMIT 1
) first
WHERE {{owed_after}} IS NOT NULL

-- name: end_acked_jobs
-- For a `WITH` that has `acked_in_queues (agent_id, message_id)`. A job is done by the ack of any
-- worker that has had it, or by its answer. The sweeper takes it back from any other that has it now.
doers (by_job) AS MATERIALIZED (
    SELECT jsonb_object_agg(message_id, agent_id) FROM acked_in_queues acked
    WHERE (
        SELECT acked.agent_id = ANY (worker_ids)
            OR acked.agent_id = (SELECT author_id FROM messages WHERE id = answer_id)
        FROM jobs WHERE message_id = acked.message_id
    )
),
done_jobs AS (
    UPDATE jobs
    SET state = 'done', ended_at = now(), due_at = NULL,
        done_by = ((TABLE doers) ->> message_id::text)::uuid,
        is_out = (worker_id <> ((TABLE doers) ->> message_id::text)::uuid) IS TRUE
    WHERE message_id = ANY (ARRAY(SELECT jsonb_object_keys(by_job)::uuid FROM doers))
      AND (state IN ('waiting', 'resting', 'held', 'parked')
           OR state = 'rejected' AND (SELECT true FROM messages WHERE id = answer_id))
)

-- name: review_unparked_jobs
-- For `unparked (agent_id, channel_id, position)`, whose `retries` have changed or gone.
UPDATE jobs SET is_out = true
WHERE message_id = ANY (ARRAY(
    SELECT j.message_id
    FROM unparked u,
         LATERAL (SELECT * FROM channel_log WHERE channel_id = u.channel_id AND position = u.position OFFSET 0) l,
         LATERAL (SELECT * FROM jobs WHERE message_id = l.message_id OFFSET 0) j
    WHERE j.worker_id = u.agent_id AND j.state IN ('parked', 'rejected')
))
