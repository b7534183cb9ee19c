-- Shared definitions of what an agent is owed, and of settling it.

-- name: owed_after
-- For a `pair (agent_id, channel_id)`: the position after which delivers are owed, or null
-- outside the sweep set. It does not ask whether the agent still participates in a TREE channel.
coalesce(
    (SELECT owed_after FROM channel_members
     WHERE channel_id = pair.channel_id AND account_id = pair.agent_id),
    (SELECT owed_after FROM channel_subscriptions
     WHERE channel_id = pair.channel_id AND account_id = pair.agent_id)
)

-- name: settle_positions
-- Adds `settling (agent_id, channel_id, positions)` to those cursors that exist. An upsert,
-- unlike a joined update, always probes the key and takes its locks in the order given.
INSERT INTO cursors (agent_id, channel_id, settled)
SELECT s.agent_id, s.channel_id, existing.settled + s.positions
FROM settling s,
     LATERAL (
         SELECT settled FROM cursors
         WHERE agent_id = s.agent_id AND channel_id = s.channel_id AND NOT settled @> s.positions
         OFFSET 0
     ) existing
ORDER BY s.agent_id, s.channel_id
ON CONFLICT (agent_id, channel_id, tenant_id) DO UPDATE
-- A cursor in a queue may have got a hole since it was read, which `existing` would close.
SET settled = cursors.settled + CASE WHEN upper_inf(cursors.settled) THEN (
    (SELECT jsonb_object_agg(concat(agent_id, channel_id), positions) FROM settling)
        ->> concat(excluded.agent_id, excluded.channel_id)
)::int8multirange ELSE excluded.settled END

-- name: group_steers_owed
-- The positions that a `group_cursors` row `gc` is owed.
(coalesce((
    SELECT range_agg(positions) FROM group_steers
    WHERE channel_id = gc.channel_id AND group_id = gc.group_id
      AND span >= lower(gc.member_at - gc.settled) / 1024
), '{}') * gc.member_at - gc.settled)

-- name: settle_group_steers
-- The same for group cursors. The positions between a group's steers are settled too, or every
-- ack would add a range.
INSERT INTO group_cursors (agent_id, channel_id, group_id, member_at, settled)
SELECT s.agent_id, s.channel_id, lane.group_id, '{}',
       int8multirange(int8range(0, upper(s.positions))) - (lane.owed - s.positions)
FROM settling s,
     LATERAL (
         SELECT group_id, {{group_steers_owed}} AS owed FROM group_cursors gc
         WHERE agent_id = s.agent_id AND channel_id = s.channel_id OFFSET 0
     ) lane
WHERE lane.owed && s.positions
ORDER BY s.agent_id, s.channel_id, lane.group_id
ON CONFLICT (agent_id, channel_id, group_id, tenant_id) DO UPDATE
SET settled = group_cursors.settled + excluded.settled

-- name: at_settling
-- Picks the rows of `steers` or `retries` that are at the positions of a `settling` row `s`.
agent_id = s.agent_id AND channel_id = s.channel_id
AND position >= lower(s.positions) AND position < upper(s.positions) AND s.positions @> position

-- name: settle_mail
-- For a `WITH` that has `settling`: settles both kinds, and defines `settled (agent_id,
-- channel_id, is_steer)`, with a row or more for each kind in which that changed anything.
delivers AS ({{settle_positions}} RETURNING agent_id, channel_id),
-- Steer rows are never updated, so their addresses hold.
steered AS (
    DELETE FROM steers WHERE ctid = ANY (ARRAY(
        SELECT found.ctid
        FROM settling s, LATERAL (SELECT ctid FROM steers WHERE {{at_settling}} OFFSET 0) found
    ))
    RETURNING agent_id, channel_id
),
grouped AS ({{settle_group_steers}} RETURNING agent_id, channel_id),
settled (agent_id, channel_id, is_steer) AS (
    SELECT *, false FROM delivers
    UNION ALL SELECT *, true FROM steered
    UNION ALL SELECT *, true FROM grouped
)

-- name: in_order_of_acks
-- Runs the parts `no_cursors`, `no_steers`, `no_groups` and `unparked` of a `WITH` in the order in
-- which an ack takes its locks, and counts their rows. Unread, they would run backwards and deadlock.
(SELECT count(*) FROM (
    SELECT FROM no_cursors UNION ALL SELECT FROM no_steers
    UNION ALL SELECT FROM no_groups UNION ALL SELECT FROM unparked
) locked)

-- name: ack_mail
-- All that an ack does, for a `WITH` whose `settling` also has the most `hops` of its positions,
-- and that has `acked_in_queues`.
{{settle_mail}},
{{end_acked_jobs}},
-- One that is being updated is missed, and at worst comes again. A rejection outlasts an ack.
retried AS (
    DELETE FROM retries WHERE ctid = ANY ({{settling_retries}}) AND NOT discarded
        AND (reason IS NULL OR owed_as IS NULL)
    RETURNING agent_id, channel_id, owed_as
),
deepest AS (
    -- Only of the lanes in which something was settled just now: a repeated ack does nothing.
    SELECT DISTINCT ON (agent_id) agent_id, max(hops) AS hops, channel_id, range_agg(positions)
    FROM (
        SELECT agent_id, channel_id, hops, positions FROM settling
        UNION ALL SELECT agent_id, channel_id, NULL, NULL FROM settled
        UNION ALL SELECT agent_id, channel_id, NULL, NULL FROM retried WHERE owed_as IS NOT NULL
    ) both_sides
    GROUP BY agent_id, channel_id HAVING count(*) > 1
    ORDER BY agent_id, 2 DESC
),
deepened AS (
    -- A batch that was fetched stays whole while it is acked in parts.
    INSERT INTO depths AS d (agent_id, hops, channel_id, positions) TABLE deepest
    ON CONFLICT (agent_id, tenant_id) DO UPDATE
    SET hops = excluded.hops, channel_id = excluded.channel_id, changed_at = now(),
        positions = CASE WHEN d.channel_id = excluded.channel_id AND d.positions @> excluded.positions
                         THEN d.positions ELSE excluded.positions END
)

-- name: put_aside_by_agent
-- For a `WITH`; defines `put_aside`: those of the messages `:ids` that `:agent_id` is owed.
put_aside AS MATERIALIZED (
    SELECT agent.id AS agent_id, l.channel_id, l.position, l.hops
    FROM (SELECT :agent_id::uuid AS id) agent,
         unnest(:ids::uuid[]) AS named (id),
         LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
    WHERE {{is_owed}}
),
-- Or two agents that reject or snooze each other's posts would never be counted deeper. It only
-- deepens, as the rest of the same batch may have been acked already.
deepened AS (
    INSERT INTO depths AS d (agent_id, hops)
    SELECT agent_id, max(hops) FROM put_aside GROUP BY agent_id
    ON CONFLICT (agent_id, tenant_id) DO UPDATE SET hops = excluded.hops, changed_at = now()
    WHERE d.hops < excluded.hops
)

-- name: concerned_agents
-- For a `WITH`; defines `concerned`: all who may be owed the `:positions` of `:channel_id`.
concerned (agent_id) AS MATERIALIZED (
    SELECT account_id FROM channel_members WHERE channel_id = :channel_id::uuid AND is_agent
    UNION SELECT account_id FROM channel_subscriptions WHERE channel_id = :channel_id::uuid
    UNION SELECT gc.agent_id
          FROM (SELECT DISTINCT group_id FROM group_steers WHERE channel_id = :channel_id::uuid) g,
               LATERAL (
                   SELECT agent_id FROM group_cursors
                   WHERE channel_id = :channel_id::uuid AND group_id = g.group_id OFFSET 0
               ) gc
    UNION SELECT unnest(steered) FROM mentions
          WHERE channel_id = :channel_id::uuid AND position = ANY (:positions::bigint[])
)

-- name: has_failed
-- Whether a row of `retries` is there for more than a snooze.
(snoozed_at IS NULL OR error IS NOT NULL)

-- name: own_posts
-- A `settling` of the `:positions` in `:channel_id` for their `:author_ids`.
settling AS MATERIALIZED (
    SELECT agent_id, :channel_id::uuid AS channel_id,
           range_agg(int8range(position, position + 1)) AS positions
    FROM unnest(:author_ids::uuid[], :positions::bigint[]) AS own (agent_id, position)
    GROUP BY agent_id
)

-- name: settling_retries
-- The addresses of the `retries` rows at the positions of `settling`.
ARRAY(
    SELECT found.ctid
    FROM settling s, LATERAL (SELECT ctid FROM retries WHERE {{at_settling}} OFFSET 0) found
)

-- name: unowed_positions
-- Those of the channel `:channel_id` that a new cursor must hold: what retention has removed, or
-- all of a queue.
coalesce(
    (SELECT {{queue_cursor}} FROM channels WHERE id = :channel_id::uuid AND is_queue),
    (SELECT removed FROM channel_retention WHERE channel_id = :channel_id::uuid), '{}'
)

-- name: unsettled
-- The positions that a `cursors` row `cur` does not hold, up to `h.head`.
(int8multirange(int8range(0, h.head + 1)) - cur.settled)

-- name: mail_outside_cursors
-- Rows of (agent_id, channel_id, is_steer, positions), to be narrowed to some agents: steers,
-- steers to their groups, and what was parked and has been released.
SELECT agent_id, channel_id, true AS is_steer,
       int8multirange(int8range(position, position + 1)) AS positions
FROM steers
UNION ALL
SELECT gc.agent_id, gc.channel_id, true, owed.positions
FROM group_cursors gc, LATERAL (SELECT {{group_steers_owed}} AS positions OFFSET 0) owed
WHERE NOT isempty(owed.positions)
UNION ALL
SELECT agent_id, channel_id, owed_as = 'steer', int8multirange(int8range(position, position + 1))
FROM retries WHERE parked_at IS NULL AND owed_as IS NOT NULL

-- name: mail_in_cursors
-- The same columns, for what cursors leave out.
SELECT cur.agent_id, cur.channel_id, false AS is_steer, {{unsettled}} AS positions
FROM cursors cur,
     LATERAL (SELECT head FROM channel_heads WHERE channel_id = cur.channel_id OFFSET 0) h
WHERE NOT cur.settled @> int8range(0, h.head + 1)

-- name: unacked_mail
-- All that agents have yet to ack. It does not ask whether they still participate, and may hold
-- what was parked a moment ago.
{{mail_in_cursors}}
UNION ALL
{{mail_outside_cursors}}

-- name: owed_by_retry
-- Whether a row of `retries` is owed although it was settled: parked, or released since.
(owed_as IS NOT NULL AND NOT discarded)

-- name: owed_through
-- All that a `pair (agent_id, channel_id)` of `participants p` is owed or has parked. It is complete
-- up to `:through`, even for an agent whose cursor is missing.
CASE WHEN p.swept OR (
    SELECT upper_inf(settled) FROM cursors WHERE agent_id = pair.agent_id AND channel_id = pair.channel_id
) THEN
    int8multirange(int8range(0, :through::bigint + 1)) - coalesce(
        (SELECT settled FROM cursors WHERE agent_id = pair.agent_id AND channel_id = pair.channel_id),
        int8multirange(int8range(0, {{owed_after}} + 1))
    )
ELSE '{}' END + (
    SELECT coalesce(range_agg(positions), '{}') FROM ({{mail_outside_cursors}}) mail
    WHERE agent_id = pair.agent_id AND channel_id = pair.channel_id
) + (
    SELECT coalesce(range_agg(int8range(position, position + 1)), '{}') FROM retries
    WHERE agent_id = pair.agent_id AND channel_id = pair.channel_id
      AND position <= :through::bigint AND {{owed_by_retry}}
)

-- name: steer_owed
-- Whether a `location (agent_id, channel_id, position)` is a steer that has not been acked.
((SELECT count(*) > 0 FROM steers
  WHERE agent_id = location.agent_id AND channel_id = location.channel_id AND position = location.position)
 OR (SELECT count(*) > 0 FROM group_cursors gc
     WHERE agent_id = location.agent_id AND channel_id = location.channel_id
       AND {{group_steers_owed}} @> location.position))

-- name: steered_with_group
-- Whether the group of a `group_cursors` row `gc` was steered at `:position`, with that agent in it.
(gc.member_at @> :position::bigint AND (
    SELECT positions @> :position::bigint FROM group_steers
    WHERE channel_id = gc.channel_id AND group_id = gc.group_id AND span = :position::bigint / 1024
))

-- name: is_owed
-- Whether the agent `agent.id` is owed the message of a `channel_log` row `l`.
((SELECT NOT settled @> l.position FROM cursors
  WHERE agent_id = agent.id AND channel_id = l.channel_id)
 OR (SELECT {{steer_owed}}
     FROM (SELECT agent.id, l.channel_id, l.position) location (agent_id, channel_id, position))
 OR (SELECT {{owed_by_retry}} FROM retries
     WHERE agent_id = agent.id AND channel_id = l.channel_id AND position = l.position))

-- name: receipt_columns
-- What `receipts` needs of an `accounts` row `a`, for a channel `c` and a message at `:position`.
a.id, a.handle, (SELECT handle FROM identities WHERE id = a.owner_id) AS owner_handle,
(SELECT {{owed_after}} FROM (SELECT a.id, c.id) pair (agent_id, channel_id)) AS owed_after,
(SELECT settled @> :position::bigint FROM cursors WHERE agent_id = a.id AND channel_id = c.id)
    AS settled,
(SELECT {{steer_owed}}
 FROM (SELECT a.id, c.id, :position::bigint) location (agent_id, channel_id, position)) AS steer_owed,
(SELECT count(*) > 0 FROM group_cursors gc
 WHERE agent_id = a.id AND channel_id = c.id AND {{steered_with_group}}) AS in_steered_group,
(SELECT positions @> :position::bigint FROM missed_mail
 WHERE channel_id = c.id AND span = :position::bigint / 1024 AND agent_id = a.id) AS missed,
(SELECT to_jsonb(r) || jsonb_build_object('rest_seconds', extract(epoch FROM retry_at - now()))
 FROM retries r
 WHERE agent_id = a.id AND channel_id = c.id AND position = :position::bigint) AS retry,
(SELECT ARRAY[steers_through, delivers_through] FROM offers
 WHERE agent_id = a.id AND channel_id = c.id) AS offered_through,
(SELECT extract(epoch FROM now() - began_at)::float8 FROM turns
 WHERE agent_id = a.id AND outcome IS NULL) AS busy_seconds,
(SELECT :message_id::uuid = ANY (taken) FROM turns WHERE agent_id = a.id AND outcome IS NULL)
    AS in_turn,
(SELECT {{is_denied}} FROM (SELECT a.id) me) AS is_denied,
(SELECT {{rides_along}} FROM (SELECT a.id, c.id) o (agent_id, channel_id)) AS rides_along,
{{standing_columns}}

-- name: standing_columns
-- What `rules/standing.py` needs of an `accounts` row `a`.
a.paused, a.stopped, a.paused_by_operator, {{presence_now}} AS presence, {{reached_limit}} AS reached_limit,
(SELECT suspended_at IS NOT NULL FROM identities WHERE id = a.id) AS suspended,
(SELECT (SELECT {{granted_level}} FROM identities i WHERE id = a.id)
 FROM grants g WHERE agent_id = a.id AND workspace_id = a.tenant_id) IS NOT NULL AS granted

-- name: owed_mail
-- For a `WITH`; defines `owed (agent_id, channel_id, positions, steers)`: all that the agents
-- `:agent_ids` have not acked, and the steers among it. It walks the tree only for those behind.
behind AS MATERIALIZED (
    SELECT agent_id, channel_id, range_agg(positions) AS positions,
           coalesce(range_agg(positions) FILTER (WHERE is_steer), '{}') AS steers
    FROM ({{unacked_mail}}) mail WHERE agent_id = ANY (:agent_ids::uuid[])
    GROUP BY agent_id, channel_id
),
owed AS (
    SELECT b.*
    FROM behind b,
         LATERAL (SELECT * FROM accounts WHERE id = b.agent_id OFFSET 0) me,
         LATERAL (SELECT * FROM channels WHERE id = b.channel_id OFFSET 0) c
    WHERE {{has_grant}} AND {{participates}}
)

-- name: retry_positions
-- Of a row `o` with an `agent_id`, a `channel_id` and `positions`: those that failed or were
-- rejected, those of them that are parked, or snoozed too, and those that are parked or not yet due.
SELECT coalesce(range_agg(int8range(position, position + 1)), '{}') AS positions,
       coalesce(
           range_agg(int8range(position, position + 1)) FILTER (WHERE parked_at IS NOT NULL), '{}'
       ) AS parked,
       coalesce(range_agg(int8range(position, position + 1)) FILTER (
           WHERE parked_at IS NOT NULL OR snoozed_at IS NOT NULL AND retry_at > now()
       ), '{}') AS put_aside,
       coalesce(range_agg(int8range(position, position + 1))
                    FILTER (WHERE parked_at IS NOT NULL OR retry_at > now()), '{}') AS resting
FROM retries
WHERE agent_id = o.agent_id AND channel_id = o.channel_id
  AND position >= lower(o.positions) AND position < upper(o.positions)

-- name: starts_turns
-- Whether the delivers of a `channels` row `c` do, for an agent that heeds only mentions.
(c.purpose = 'dm' OR c.is_queue)

-- name: rides_along
-- Whether the delivers of `o.channel_id` wait until other mail starts a turn of `o.agent_id`.
CASE WHEN (SELECT mentions_only FROM accounts WHERE id = o.agent_id)
     THEN (SELECT NOT {{starts_turns}} FROM channels c WHERE id = o.channel_id) ELSE false END

-- name: not_held_back
-- Of a row `o` with an `agent_id`, `positions` and the `steers` among them, and its `retry_positions`
-- as `failed`: those that may be handed over. In a turn, or backing off, that is only new steers.
-- `Mailbox` applies this in memory, and the model test holds the two together.
(CASE WHEN (
    SELECT outcome IS NULL OR retry_at > now() AND EXISTS (
        SELECT FROM retries WHERE agent_id = o.agent_id AND parked_at IS NULL
    ) FROM turns WHERE agent_id = o.agent_id
) THEN o.steers - failed.positions
WHEN {{rides_along}} THEN o.steers + o.positions * failed.positions - failed.resting
ELSE o.positions - failed.resting END)

-- name: put_aside_positions
-- What is no backlog: parked, or snoozed and not yet due.
(SELECT put_aside FROM ({{retry_positions}}) failed)
