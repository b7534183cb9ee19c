-- name: LockHead
SELECT head FROM channel_heads WHERE channel_id = :channel_id::uuid FOR NO KEY UPDATE;

-- name: TryLockHead
SELECT head FROM channel_heads WHERE channel_id = :channel_id::uuid FOR NO KEY UPDATE SKIP LOCKED;

-- name: TakeUnrouted
-- Numbers the waiting messages, clears their marks, and settles each in its author's own cursor.
-- One that is over its hop budget, or whose author is paused, is put by instead.
WITH marked AS MATERIALIZED (
    SELECT stored.*, coalesce(a.owner_id, a.former_owner_id, a.id) AS owner_id, a.paused,
           CASE WHEN stored.hops = 0 THEN false
                ELSE stored.hops > coalesce({{hop_budget}}, :hop_budget::integer) END AS over_budget
    FROM (
        SELECT seq, message_id, queued_at FROM unrouted
        WHERE channel_id = :channel_id::uuid AND seq >= :from_seq::bigint
          AND coalesce(retry_at <= now(), true)
        ORDER BY seq LIMIT :most::integer + 1
    ) u,
    LATERAL (
        SELECT u.seq, u.queued_at, id, channel_id, topic_id, author_id, body, created_at, hops
        FROM messages WHERE id = u.message_id OFFSET 0
    ) stored,
    LATERAL (SELECT * FROM accounts WHERE id = stored.author_id OFFSET 0) a
),
put_by AS (
    INSERT INTO paused_posts (message_id, channel_id, seq, author_id, owner_id, over_budget)
    SELECT id, channel_id, seq, author_id, owner_id, over_budget FROM marked
    WHERE paused OR over_budget
    RETURNING seq
),
waiting AS MATERIALIZED (
    SELECT *, :head::bigint + row_number() OVER in_order AS position,
           sum(octet_length(body)) OVER in_order - octet_length(body) AS bytes_before
    FROM marked WHERE NOT (paused OR over_budget)
    WINDOW in_order AS (ORDER BY seq)
),
taken AS MATERIALIZED (
    SELECT * FROM waiting
    WHERE position <= :head::bigint + :most::integer AND bytes_before < :bytes::integer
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
),
settling (agent_id, channel_id, positions) AS (
    SELECT author_id, channel_id, range_agg(int8range(position, position + 1))
    FROM taken GROUP BY author_id, channel_id
),
own_posts AS ({{settle_positions}})
SELECT m.position, {{letter_columns}}, {{access_version}} AS access_version,
       (SELECT count(*) FROM marked) > :most::integer
           OR (SELECT count(*) FROM waiting) > (SELECT count(*) FROM taken) AS more_waiting
FROM taken m
ORDER BY m.position;

-- name: SubscribedAgents
-- One text value, because a row for each of thousands of agents costs more than the walk.
-- It is `participants WHERE swept`, with one range of subscriptions read instead of a probe for each.
WITH RECURSIVE asked_channels (id) AS (SELECT :channel_id::uuid),
{{descent}}
SELECT string_agg(account_id::text, ',') FROM (
    SELECT account_id FROM channel_members
    WHERE channel_id = :channel_id::uuid AND owed_after IS NOT NULL
    UNION ALL (
        SELECT account_id FROM channel_subscriptions
        WHERE channel_id = :channel_id::uuid AND owed_after IS NOT NULL
        INTERSECT SELECT account_id FROM subtree
    )
) swept;

-- name: ChannelAgentMembers
WITH RECURSIVE asked_channels (id) AS (SELECT :channel_id::uuid),
{{descent}}
SELECT a.id, a.handle, a.parent_id
FROM participants p,
     LATERAL (SELECT id, handle, parent_id FROM accounts WHERE id = p.account_id OFFSET 0) a
WHERE p.is_agent;

-- name: MeantAgents
SELECT asked.author_id, asked.mention,
       CASE WHEN asked.mention = 'parent' THEN author.parent_id ELSE (
           SELECT id FROM accounts WHERE owner_id = named.owner_id AND handle = named.handle
       ) END
FROM unnest(:author_ids::uuid[], :mentions::text[]) AS asked (author_id, mention),
     LATERAL (SELECT * FROM accounts WHERE id = asked.author_id OFFSET 0) author,
     LATERAL (
         SELECT split_part(asked.mention, '/', -1) AS handle,
                CASE WHEN strpos(asked.mention, '/') = 0 THEN coalesce(author.owner_id, author.id)
                ELSE (
                    SELECT id FROM identities
                    WHERE kind = 'user' AND handle = split_part(asked.mention, '/', 1)
                ) END AS owner_id
         OFFSET 0
     ) named;

-- name: RecordSteers
WITH recorded AS (
    INSERT INTO mentions (channel_id, position, steered, unresolved)
    SELECT :channel_id::uuid, * FROM json_to_recordset(:mentions::json)
        AS mentioned (position bigint, steered uuid[], unresolved text[])
    RETURNING *
)
INSERT INTO steers (agent_id, channel_id, position)
SELECT unnest(steered), channel_id, position FROM recorded;

-- name: NextUnrouted
SELECT seq, message_id FROM unrouted
WHERE channel_id = :channel_id::uuid AND coalesce(retry_at <= now(), true)
ORDER BY seq LIMIT 1;

-- name: SetAside
UPDATE unrouted
SET attempts = attempts + 1,
    retry_at = now() + least(2 ^ least(attempts, 9), 300) * interval '1 second'
WHERE channel_id = :channel_id::uuid AND seq = :seq::bigint;
