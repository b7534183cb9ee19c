-- name: DueChannels
SELECT * FROM channels_due_for_retention(:age::interval, :most::integer);

-- name: LongHeldPosts
SELECT * FROM long_held_posts(:age::interval, :most::integer);

-- name: OldAbandonedPosts
SELECT * FROM old_abandoned_posts(:age::interval, :most::integer);

-- name: TryLockChannel
-- Keeps out other sweepers, pins, answers and changes of members, but not posts or routing.
SELECT FROM channels WHERE id = :channel_id::uuid FOR NO KEY UPDATE SKIP LOCKED;

-- name: LockProgress
SELECT aged_through, removed::text FROM channel_retention WHERE channel_id = :channel_id::uuid
FOR NO KEY UPDATE;

-- name: AgedAfter
-- The last position of the run that is older than `age`, and when the next one was routed.
-- The batch is read only if its first is that old.
WITH first AS MATERIALIZED (
    SELECT routed_at FROM channel_log
    WHERE channel_id = :channel_id::uuid AND position > :after::bigint ORDER BY position LIMIT 1
),
aged AS MATERIALIZED (
    -- Here, since row-level security would keep a coalesce out of the index condition below.
    SELECT coalesce(max(position), :after::bigint) AS through
    FROM (
        SELECT position, max(routed_at) OVER (ORDER BY position) AS routed_at
        FROM (
            SELECT position, routed_at FROM channel_log
            WHERE channel_id = :channel_id::uuid AND position > :after::bigint
            ORDER BY position
            LIMIT CASE WHEN (SELECT routed_at FROM first) < now() - :age::interval
                       THEN :most::integer ELSE 0 END
        ) oldest
    ) batch
    WHERE routed_at < now() - :age::interval
)
SELECT aged.through,
       coalesce((
           SELECT routed_at FROM channel_log
           WHERE channel_id = :channel_id::uuid AND position > aged.through
           ORDER BY position LIMIT 1
       ), now()) AS fresh_since
FROM aged;

-- name: PinnedHere
SELECT (SELECT position FROM channel_log WHERE message_id = pins.message_id)
FROM pins WHERE channel_id = :channel_id::uuid;

-- name: StillWanted
-- Of the positions up to `through`: those owed to an agent with access, known open asks, and jobs
-- that have not ended.
WITH RECURSIVE asked_channels (id) AS (SELECT :channel_id::uuid),
{{descent}},
owed AS MATERIALIZED (
    SELECT pair.agent_id, {{owed_through}} AS positions
    FROM participants p, LATERAL (SELECT p.account_id, p.channel_id) pair (agent_id, channel_id)
    WHERE p.is_agent
)
SELECT coalesce(range_agg(positions), '{}')::text
FROM (
    SELECT positions FROM owed
    WHERE NOT isempty(positions) AND (
        SELECT {{has_grant}} FROM (SELECT owed.agent_id, current_tenant()) me (id, tenant_id)
    )
    UNION ALL
    SELECT int8multirange(int8range(kept_position, kept_position + 1)) FROM asks
    WHERE kept_in = :channel_id::uuid AND NOT answered
    UNION ALL
    SELECT int8multirange(int8range(position, position + 1)) FROM jobs
    WHERE channel_id = :channel_id::uuid AND ended_at IS NULL AND position <= :through::bigint
) wanted;

-- name: LockMessagesAt
-- An edit that is under way may yet add an ask.
SELECT location.position, m.id
FROM unnest(:positions::bigint[]) AS location (position),
     LATERAL (
         SELECT id FROM messages WHERE id = (
             SELECT message_id FROM channel_log
             WHERE channel_id = :channel_id::uuid AND position = location.position
         ) FOR UPDATE
     ) m;

-- name: KeepOpenAsks
UPDATE asks
SET kept_in = :channel_id::uuid,
    kept_position = (SELECT position FROM channel_log WHERE message_id = asks.message_id)
WHERE message_id = ANY (:ids::uuid[]) AND answered IS NOT TRUE
RETURNING kept_position;

-- name: DeleteJobs
-- Before their positions are cleared, which must see the hole that a concurrent deal has made.
DELETE FROM jobs WHERE message_id = ANY (:ids::uuid[]);

-- name: ClearPositions
-- Settles them for every agent, with access or without. Returns those who were still owed any.
WITH unmentioned AS (
    DELETE FROM mentions WHERE channel_id = :channel_id::uuid AND position = ANY (:positions::bigint[])
),
unlogged AS (
    DELETE FROM channel_log
    WHERE channel_id = :channel_id::uuid AND position = ANY (:positions::bigint[])
),
undated AS (
    DELETE FROM expirations WHERE channel_id = :channel_id::uuid AND position = ANY (:positions::bigint[])
),
unmissed AS (
    DELETE FROM missed_mail
    WHERE channel_id = :channel_id::uuid AND :removed::int8multirange @> positions
      AND span = ANY (ARRAY(SELECT DISTINCT unnest(:positions::bigint[]) / 1024))
),
{{concerned_agents}},
settling (agent_id, channel_id, positions) AS (
    SELECT agent_id, :channel_id::uuid, :removed::int8multirange FROM concerned
),
{{settle_mail}},
spent AS (
    DELETE FROM group_steers
    WHERE channel_id = :channel_id::uuid AND :removed::int8multirange @> positions
),
retried AS (
    DELETE FROM retries WHERE ctid = ANY ({{settling_retries}}) RETURNING agent_id, discarded
)
SELECT agent_id FROM settled UNION SELECT agent_id FROM retried WHERE NOT discarded;

-- name: DeleteMessages
-- Returns the askers whose asks were still open.
WITH gone AS (DELETE FROM messages WHERE id = ANY (:ids::uuid[])),
uncopied AS (DELETE FROM edit_copies WHERE message_id = ANY (:ids::uuid[])),
unrequested AS (DELETE FROM requests WHERE message_id = ANY (:ids::uuid[])),
untraced AS (DELETE FROM causes WHERE message_id = ANY (:ids::uuid[]) RETURNING root_id),
unchained AS (
    DELETE FROM chains WHERE root_id = ANY (ARRAY(
        SELECT root_id FROM (SELECT DISTINCT root_id FROM untraced) chain
        WHERE (SELECT true FROM causes
               WHERE root_id = chain.root_id AND message_id <> ALL (:ids::uuid[]) LIMIT 1) IS NULL
    ))
),
unasked AS (DELETE FROM asks WHERE message_id = ANY (:ids::uuid[]) RETURNING asker_id, answered)
SELECT DISTINCT asker_id FROM unasked
WHERE NOT answered AND (SELECT kind = 'agent' FROM accounts WHERE id = asker_id);

-- name: SaveProgress
UPDATE channel_retention
SET aged_through = :aged_through::bigint, removed = :removed::int8multirange,
    fresh_since = :fresh_since::timestamptz, review_at = now() + :review_in::interval
WHERE channel_id = :channel_id::uuid;

-- name: TakeHeldPosts
-- One that has been resumed or pinned in the meantime is left.
WITH unpinned AS MATERIALIZED (
    SELECT m.id, m.seq
    FROM unnest(:ids::uuid[]) AS held (id),
         LATERAL (SELECT id, seq FROM messages WHERE id = held.id OFFSET 0) m
    WHERE (SELECT true FROM pins WHERE message_id = m.id) IS NULL
),
paused AS (
    DELETE FROM paused_posts
    WHERE tenant_id = current_tenant() AND message_id = ANY (ARRAY(SELECT id FROM unpinned))
    RETURNING message_id
),
abandoned AS (
    DELETE FROM abandoned_posts WHERE message_id = ANY (ARRAY(SELECT id FROM unpinned))
    RETURNING message_id
),
set_aside AS (
    DELETE FROM unrouted
    WHERE channel_id = :channel_id::uuid AND seq = ANY (ARRAY(SELECT seq FROM unpinned))
      AND attempts > 0
    RETURNING message_id
)
TABLE paused UNION ALL TABLE abandoned UNION ALL TABLE set_aside;
