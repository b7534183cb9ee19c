-- name: LockHead
SELECT head FROM channel_heads WHERE channel_id = :channel_id::uuid FOR NO KEY UPDATE;

-- name: TryLockHead
SELECT head FROM channel_heads WHERE channel_id = :channel_id::uuid FOR NO KEY UPDATE SKIP LOCKED;

-- name: TakeUnrouted
-- Numbers these waiting messages, and clears their marks.
-- One that is of a storm or over its hop budget, or of `:limited`, or whose author is paused, is put by instead.
WITH marked AS MATERIALIZED (
    SELECT stored.*, coalesce(a.owner_id, a.former_owner_id, a.id) AS owner_id, a.paused,
           a.kind = 'agent' AS is_by_agent,
           (:storms::jsonb ->> stored.id::text)::uuid AS root_id,
           (:limited::jsonb ->> stored.id::text)::uuid AS limited_by,
           CASE WHEN :storms::jsonb ? stored.id::text THEN true WHEN stored.hops = 0 THEN false
                ELSE stored.hops > coalesce({{hop_budget}}, :hop_budget::integer) END AS over_budget
    FROM (
        SELECT seq, message_id, queued_at FROM unrouted
        WHERE channel_id = :channel_id::uuid AND seq = ANY (:seqs::bigint[])
          AND coalesce(retry_at <= now(), true)
        OFFSET 0
    ) u,
    LATERAL (
        SELECT u.seq, u.queued_at, id, channel_id, topic_id, author_id, body, created_at, hops
        FROM messages WHERE id = u.message_id OFFSET 0
    ) stored,
    LATERAL (SELECT * FROM accounts WHERE id = stored.author_id OFFSET 0) a
),
put_by AS (
    INSERT INTO paused_posts (message_id, channel_id, seq, author_id, owner_id, over_budget, root_id, limited_by)
    SELECT id, channel_id, seq, author_id, owner_id, over_budget, root_id,
           CASE WHEN NOT over_budget THEN limited_by END
    FROM marked
    -- Under a lock, or a resume could miss this post, and its author's next would overtake it.
    WHERE over_budget OR limited_by IS NOT NULL OR CASE WHEN paused THEN (
        SELECT paused FROM accounts WHERE id = marked.author_id FOR SHARE
    ) END
    RETURNING seq
),
taken AS MATERIALIZED (
    SELECT *, :head::bigint + row_number() OVER (ORDER BY seq) AS position
    FROM marked WHERE NOT (paused OR over_budget) AND limited_by IS NULL AND seq <> ALL (:unread_seqs::bigint[])
),
cleared AS (
    DELETE FROM unrouted
    WHERE channel_id = :channel_id::uuid
      AND seq = ANY (ARRAY(SELECT seq FROM taken UNION ALL SELECT seq FROM put_by))
),
logged AS (
    INSERT INTO channel_log (channel_id, position, message_id, hops, queued_at)
    SELECT channel_id, position, id, hops, queued_at FROM taken
),
advanced AS (
    UPDATE channel_heads SET head = (SELECT max(position) FROM taken)
    WHERE channel_id = :channel_id::uuid AND EXISTS (SELECT FROM taken)
)
SELECT m.seq, m.position, m.is_by_agent, {{encoded_columns}},
       (SELECT true FROM cursors WHERE agent_id = m.author_id AND channel_id = m.channel_id) AS author_has_cursor,
       (SELECT true FROM requests WHERE channel_id = :channel_id::uuid LIMIT 1) AS has_requests,
       (SELECT (SELECT purpose FROM channels WHERE id = :channel_id::uuid)
        FROM notifiers WHERE tenant_id = current_tenant() LIMIT 1) AS purpose_if_notifying,
       (SELECT is_queue FROM channels WHERE id = :channel_id::uuid),
       (SELECT count(*) FROM (
           SELECT FROM unrouted
           WHERE channel_id = :channel_id::uuid AND coalesce(retry_at <= now(), true)
           LIMIT cardinality(:seqs::bigint[]) + 1
       ) due) > (SELECT count(*) FROM taken) + (SELECT count(*) FROM put_by) AS more_waiting
FROM taken m
ORDER BY m.position;

-- name: SubscribedAgents
-- One text value, because a row for each of thousands of agents costs more than the walk.
-- It is `participants WHERE swept`, with one range of subscriptions read instead of a probe for each.
WITH RECURSIVE asked_channels (id) AS (SELECT :channel_id::uuid),
{{descent}}
SELECT string_agg(me.id::text, ',') AS agent_ids, {{seconds_so_far}} AS seconds FROM (
    SELECT account_id FROM channel_members
    WHERE channel_id = :channel_id::uuid AND owed_after IS NOT NULL
    UNION ALL (
        SELECT account_id FROM channel_subscriptions
        WHERE channel_id = :channel_id::uuid AND owed_after IS NOT NULL
        INTERSECT SELECT account_id FROM subtree
    )
) me (id), (SELECT :channel_id::uuid, (SELECT has_rules FROM channels WHERE id = :channel_id::uuid)) c (id, has_rules)
WHERE NOT {{is_denied}};

-- name: RecordGroupSteers
-- Writes a cursor only for an agent that has come or gone since the group was last steered.
WITH from_now (positions) AS (
    SELECT int8multirange(int8range(lower(:positions::int8multirange), NULL))
),
changes AS (
    SELECT agent_id, bool_or(is_member) AS has_come
    FROM (
        SELECT unnest(:agent_ids::uuid[]) AS agent_id, true AS is_member
        UNION ALL
        SELECT agent_id, false FROM group_cursors
        WHERE channel_id = :channel_id::uuid AND group_id = :group_id::uuid AND upper_inf(member_at)
    ) now_and_before
    GROUP BY agent_id HAVING count(*) = 1
),
changed AS (
    INSERT INTO group_cursors AS gc (agent_id, channel_id, group_id, member_at, settled)
    SELECT agent_id, :channel_id::uuid, :group_id::uuid,
           CASE WHEN has_come THEN (TABLE from_now) ELSE '{}' END, '{}'
    FROM changes ORDER BY agent_id
    ON CONFLICT (agent_id, channel_id, group_id, tenant_id) DO UPDATE
    SET member_at = gc.member_at - (TABLE from_now) + excluded.member_at
)
INSERT INTO group_steers (channel_id, group_id, span, positions)
SELECT :channel_id::uuid, :group_id::uuid, span,
       :positions::int8multirange * int8multirange(int8range(span * 1024, (span + 1) * 1024))
FROM generate_series(
    lower(:positions::int8multirange) / 1024, (upper(:positions::int8multirange) - 1) / 1024
) AS span
ON CONFLICT (channel_id, group_id, span, tenant_id) DO UPDATE
SET positions = group_steers.positions + excluded.positions;

-- name: SettleOwnPosts
WITH {{own_posts}} {{settle_positions}};

-- name: SettleOwnPostsAndGroupSteers
WITH {{own_posts}}, {{settle_mail}} SELECT count(*) FROM settled;

-- name: DiscardOwnPosts
-- As good as settling them, which the sweeper goes on to do, and it needs no lock on a cursor.
INSERT INTO retries (agent_id, channel_id, position, parked_at, discarded)
SELECT agent_id, :channel_id::uuid, position, now(), true
FROM unnest(:author_ids::uuid[], :positions::bigint[]) AS own (agent_id, position);

-- name: NextUnrouted
SELECT seq, message_id FROM unrouted
WHERE channel_id = :channel_id::uuid AND coalesce(retry_at <= now(), true)
ORDER BY seq LIMIT 1;

-- name: SetAside
UPDATE unrouted
SET attempts = attempts + 1,
    retry_at = now() + least(2 ^ least(attempts, 9), 300) * interval '1 second'
WHERE channel_id = :channel_id::uuid AND seq = :seq::bigint AND coalesce(retry_at <= now(), true);
