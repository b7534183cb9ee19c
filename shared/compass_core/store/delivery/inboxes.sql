-- name: DeliveryStates
SELECT asked.id AS agent_id,
       coalesce((SELECT epoch FROM readers WHERE agent_id = asked.id), 0) AS epoch,
       t.id AS turn_id, t.id IS NOT NULL AND t.outcome IS NULL AS open,
       greatest(extract(epoch FROM t.retry_at - now()), 0)::float8 AS backoff,
       coalesce(t.failures, 0) AS failures,
       {{is_held}} AS paused, {{has_turn_limit}} AS counts_turns,
       CASE WHEN a.mentions_only THEN ARRAY(
           SELECT channel_id::text FROM cursors cur
           WHERE agent_id = asked.id AND (SELECT {{starts_turns}} FROM channels c WHERE id = cur.channel_id)
       ) END AS heeded_ids,
       (SELECT json_build_array(serial, by_handle, turn_id, found_turn) FROM cancellations
        WHERE agent_id = asked.id) AS cancellation,
       {{access_version}} AS access_version,
       (SELECT count(*) FROM cursors WHERE agent_id = asked.id) AS followed
FROM unnest(:agent_ids::uuid[]) AS asked (id)
LEFT JOIN LATERAL (SELECT * FROM accounts WHERE id = asked.id OFFSET 0) a ON true
LEFT JOIN LATERAL (SELECT * FROM turns WHERE agent_id = asked.id OFFSET 0) t ON true;

-- name: UndeliveredMessages
-- One row for each channel that is in an agent's sweep set or owes it a steer. Positions are
-- dense, so the delivers are a subtraction: the cost follows the gaps, not the backlog.
WITH RECURSIVE asked_accounts (id) AS (SELECT unnest(:agent_ids::uuid[])),
{{ascent}}
SELECT p.account_id AS agent_id, p.channel_id, h.head,
       cur.settled IS NOT NULL AND p.owed_after IS NOT NULL AS swept,
       upper_inf(cur.settled) AS is_queue,
       (s.steers - r.positions)::text AS steers,
       (owed.positions - s.steers - r.positions)::text AS delivers,
       CASE WHEN r.positions <> r.parked THEN (
           SELECT json_agg(json_build_array(
               position, s.steers @> position, most_together,
               extract(epoch FROM coalesce(retry_at, 'epoch') - now()), snoozed_at IS NOT NULL,
               total
           ))
           FROM (
               SELECT *, count(*) OVER () AS total FROM retries
               WHERE agent_id = p.account_id AND channel_id = p.channel_id
                 AND parked_at IS NULL AND owed.positions @> position
               ORDER BY retry_at NULLS FIRST, position LIMIT 256
           ) soonest
       ) END AS retries,
       CASE WHEN NOT isempty(owed.positions) THEN (
           SELECT {{rides_along}} FROM (SELECT p.account_id, p.channel_id) o (agent_id, channel_id)
       ) END AS rides_along,
       coalesce(o.steers_through, 0) AS steers_through,
       coalesce(o.delivers_through, 0) AS delivers_through
FROM participations p
CROSS JOIN LATERAL (SELECT head FROM channel_heads WHERE channel_id = p.channel_id OFFSET 0) h
CROSS JOIN LATERAL (
    SELECT coalesce(range_agg(positions), '{}') AS positions,
           coalesce(range_agg(positions) FILTER (WHERE is_steer), '{}') AS steers
    FROM ({{mail_outside_cursors}}) mail WHERE agent_id = p.account_id AND channel_id = p.channel_id
) s
LEFT JOIN LATERAL (
    SELECT settled FROM cursors
    WHERE agent_id = p.account_id AND channel_id = p.channel_id
      AND (p.owed_after IS NOT NULL OR upper_inf(settled))
    OFFSET 0
) cur ON true
CROSS JOIN LATERAL (SELECT coalesce({{unsettled}}, '{}') + s.positions AS positions OFFSET 0) owed
CROSS JOIN LATERAL (
    SELECT failed.*
    FROM (SELECT p.account_id AS agent_id, p.channel_id, owed.positions) o,
         LATERAL ({{retry_positions}}) failed
) r
LEFT JOIN LATERAL (
    SELECT * FROM offers
    WHERE agent_id = p.account_id AND channel_id = p.channel_id AND NOT isempty(owed.positions)
    OFFSET 0
) o ON true
WHERE cur.settled IS NOT NULL OR NOT isempty(s.positions)
ORDER BY CASE WHEN NOT isempty(owed.positions) THEN (
    SELECT routed_at FROM channel_log
    WHERE channel_id = p.channel_id AND position = lower(owed.positions)
) END;

-- name: AgentsWithMailDue
-- Much cheaper than their inboxes. It may name one that is out of budget, or not free for a job.
WITH {{owed_mail}}
SELECT o.agent_id
FROM owed o, LATERAL ({{retry_positions}}) failed
WHERE NOT (SELECT {{is_held}} FROM accounts a WHERE id = o.agent_id) AND NOT isempty({{not_held_back}})
UNION
SELECT agent.id FROM unnest(:agent_ids::uuid[]) AS agent (id)
WHERE (SELECT true FROM ({{first_waiting_jobs}}) waiting LIMIT 1);

-- name: PinnedPositions
SELECT pins.channel_id, range_agg(int8range(l.position, l.position + 1))::text AS positions
FROM pins, LATERAL (SELECT position FROM channel_log WHERE message_id = pins.message_id OFFSET 0) l
WHERE pins.channel_id = ANY (:channel_ids::uuid[])
GROUP BY pins.channel_id;

-- name: RecordOffers
INSERT INTO offers (agent_id, channel_id, steers_through, delivers_through)
SELECT agent_id, channel_id, max(steers), max(delivers)
FROM json_to_recordset(:marks::json)
    AS marks (agent_id uuid, channel_id uuid, steers bigint, delivers bigint)
GROUP BY agent_id, channel_id
ORDER BY agent_id, channel_id
ON CONFLICT (agent_id, channel_id, tenant_id) DO UPDATE
SET steers_through = greatest(offers.steers_through, excluded.steers_through),
    delivers_through = greatest(offers.delivers_through, excluded.delivers_through)
WHERE excluded.steers_through > offers.steers_through
   OR excluded.delivers_through > offers.delivers_through;
