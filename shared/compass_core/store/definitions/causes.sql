-- Shared definitions of what a post follows, and of the posts that are held for it.

-- name: following
-- What a post in the channel `c` by the `accounts` row `me` follows, as its `hops` and the columns
-- of `causes`: the messages of its open turn, or else the last batch that it fetched or acked. What it
-- acked during the turn counts too. An unread steer does not, or each quick answer would deepen a
-- manager's next job. On a stream it may answer before it acks, so its unacked mail comes first.
SELECT coalesce(1 + greatest(d.hops, (
           SELECT max((SELECT hops FROM channel_log WHERE message_id = taken.id))
           FROM unnest(t.taken) AS taken (id)
       )), 0) AS hops,
       t.taken[:200] AS read_ids,
       CASE WHEN unacked.positions IS NULL THEN d.channel_id ELSE c.id END AS read_in,
       coalesce(unacked.positions, d.positions) AS read_at,
       unacked.positions IS NOT NULL AS is_backlog, t.began_at AS turn_began_at
FROM (SELECT) nothing
LEFT JOIN LATERAL (SELECT * FROM turns WHERE agent_id = me.id AND outcome IS NULL OFFSET 0) t ON true
LEFT JOIN LATERAL (
    SELECT * FROM depths
    WHERE agent_id = me.id AND (t.taken <> '{}' AND changed_at <= t.began_at) IS NOT TRUE OFFSET 0
) d ON true
CROSS JOIN LATERAL (
    SELECT range_agg(positions) AS positions FROM ({{unacked_mail}}) mail
    WHERE t.id IS NULL AND (SELECT node_id IS NOT NULL FROM readers WHERE agent_id = me.id)
      AND agent_id = me.id AND channel_id = c.id
) unacked
WHERE me.kind = 'agent'

-- name: following_quick_turn
-- The same, for a `draft` that finishes the only message of a turn which is not on record.
SELECT 1 + l.hops AS hops, ARRAY[l.message_id] AS read_ids, NULL::uuid AS read_in,
       NULL::int8multirange AS read_at, false AS is_backlog, now() AS turn_began_at
FROM (SELECT me.id) agent, (SELECT * FROM channel_log WHERE message_id = draft.finished_id OFFSET 0) l
WHERE draft.in_quick_turn AND {{is_owed}}

-- name: two_answerers
-- The first and the last, by id, of the agents that have answered the message `answered.id`.
ARRAY[
    (SELECT author_id FROM causes WHERE cause_id = answered.id ORDER BY author_id LIMIT 1),
    (SELECT author_id FROM causes WHERE cause_id = answered.id ORDER BY author_id DESC LIMIT 1)
]

-- name: answers_by_author
-- How often each of `counted.ids` has answered that message.
(SELECT json_object_agg(author_id, times) FROM (
    SELECT author_id, count(*) AS times FROM causes
    WHERE cause_id = answered.id AND author_id = ANY (counted.ids) GROUP BY author_id
) by_author)

-- name: released_posts
-- For a `WITH`: takes the held posts `:ids` that are the caller's to decide, as `released`,
-- and defines `roots (id)`, the roots of their chains.
released AS (
    DELETE FROM paused_posts
    WHERE tenant_id = current_tenant() AND message_id = ANY (:ids::uuid[]) AND over_budget
      AND (:is_admin::boolean OR owner_id = :owner_id::uuid)
    RETURNING *
),
roots (id) AS (SELECT (SELECT root_id FROM causes WHERE message_id = released.message_id) FROM released)

-- name: hop_budget
-- That of an `accounts` row `a` or its nearest ancestor that has one; null if none has.
(WITH RECURSIVE chain (parent_id, hop_budget) AS (
    SELECT a.parent_id, a.hop_budget
    UNION
    SELECT up.parent_id, up.hop_budget
    FROM chain, LATERAL (SELECT * FROM accounts WHERE id = chain.parent_id OFFSET 0) up
    WHERE chain.hop_budget IS NULL
) SELECT max(hop_budget) FROM chain)
