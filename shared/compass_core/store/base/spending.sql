-- name: LockLimitsOver
-- In one order, since one spender may be under several.
SELECT l.agent_id, l.kind, found.under::text[],
       l.amount - CASE WHEN {{limit_has_lapsed}} THEN 0 ELSE l.used END AS room
FROM (
    SELECT l.agent_id, l.kind, array_agg(a.id) AS under
    FROM unnest(:agent_ids::uuid[]) AS a (id), limits_over(a.id) l
    WHERE l.kind = ANY (:kinds::text[])
      AND (SELECT true FROM limits WHERE tenant_id = current_tenant() LIMIT 1)
    GROUP BY 1, 2 ORDER BY 1, 2
) found,
LATERAL (SELECT * FROM limits WHERE agent_id = found.agent_id AND kind = found.kind FOR NO KEY UPDATE) l;

-- name: PostsToCharge
SELECT m.id, m.author_id,
       (SELECT limited_by FROM paused_posts
        WHERE author_id = m.author_id AND channel_id = u.channel_id AND seq < u.seq AND num_nulls(limited_by) = 0
        ORDER BY seq LIMIT 1) AS behind
FROM (
    SELECT * FROM unrouted
    WHERE channel_id = :channel_id::uuid AND seq = ANY (:seqs::bigint[]) AND coalesce(retry_at <= now(), true)
    OFFSET 0
) u, LATERAL (SELECT id, author_id FROM messages WHERE id = u.message_id OFFSET 0) m
WHERE (SELECT kind = 'agent' AND NOT paused FROM accounts WHERE id = m.author_id)
ORDER BY u.seq;

-- name: Spend
-- Returns the agent of each limit that this has reached.
UPDATE limits l
SET used = {{spent_on_limit}} + CASE WHEN {{limit_has_lapsed}} THEN 0 ELSE used END,
    ends_at = CASE WHEN {{limit_has_lapsed}} THEN now() + period ELSE ends_at END
WHERE agent_id = ANY (:agent_ids::uuid[]) AND {{spent_on_limit}} IS NOT NULL
RETURNING CASE WHEN is_reached AND used - {{spent_on_limit}} < amount THEN agent_id END;

-- name: NoteThresholds
UPDATE limits
SET due_percent = CASE WHEN is_reached THEN 100 ELSE 80 END, warned_at = now(),
    alarmed_at = CASE WHEN is_reached THEN now() ELSE alarmed_at END
WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM limits WHERE agent_id = named.agent_id AND kind = named.kind)
    FROM json_to_recordset(:limits::json) AS named (agent_id uuid, kind text)
)) AND used >= 0.8 * amount AND coalesce(
    -- Once in a period at most.
    CASE WHEN is_reached THEN alarmed_at ELSE warned_at END < least(ends_at - period, now() - :between::interval),
    true
);

-- name: NoteHeldPosts
UPDATE limits SET holds_posts = true
WHERE agent_id = ANY (:agent_ids::uuid[]) AND kind = 'posts' AND NOT holds_posts;

-- name: AnyLimitOn
SELECT true FROM limits WHERE agent_id = ANY (:ids::uuid[]) LIMIT 1;

-- name: DropLimits
DELETE FROM limits WHERE agent_id = :id::uuid;

-- name: ReleaseByAuthor
WITH released AS (
    DELETE FROM paused_posts WHERE author_id = ANY (:ids::uuid[]) AND num_nulls(limited_by) = 0 RETURNING *
)
INSERT INTO unrouted (channel_id, seq, message_id) SELECT channel_id, seq, message_id FROM released
RETURNING channel_id;

-- name: ReleaseByLimit
WITH released AS (
    DELETE FROM paused_posts WHERE tenant_id = current_tenant() AND message_id = ANY (ARRAY(
        SELECT message_id FROM paused_posts WHERE limited_by = :id::uuid ORDER BY seq LIMIT :most::bigint
    ))
    RETURNING *
)
INSERT INTO unrouted (channel_id, seq, message_id) SELECT channel_id, seq, message_id FROM released
RETURNING channel_id;

-- name: WorkspacesWithDueLimits
SELECT * FROM workspaces_with_due_limits();

-- name: LockDueLimits
SELECT l.agent_id, l.kind, l.amount::float8, l.used::float8, l.due_percent, l.holds_posts, l.is_reached,
       extract(epoch FROM l.period)::integer AS period_seconds, its.is_over,
       l.amount - CASE WHEN its.is_over THEN 0 ELSE l.used END AS room,
       a.handle, a.owner_id, (SELECT handle FROM identities WHERE id = a.owner_id) AS owner_handle
FROM (
    SELECT agent_id, kind FROM limits WHERE tenant_id = current_tenant() AND visit_at <= now()
    ORDER BY visit_at LIMIT 100
) due,
LATERAL (
    SELECT * FROM limits WHERE agent_id = due.agent_id AND kind = due.kind FOR NO KEY UPDATE SKIP LOCKED
) l,
LATERAL (SELECT coalesce(l.ends_at <= now(), true) AS is_over) its,
LATERAL (SELECT * FROM accounts WHERE id = l.agent_id OFFSET 0) a;

-- name: MarkVisited
UPDATE limits
SET due_percent = 0, used = CASE WHEN :is_over::boolean THEN 0 ELSE used END,
    ends_at = CASE WHEN NOT :is_over::boolean THEN ends_at END,
    holds_posts = holds_posts AND (SELECT true FROM paused_posts WHERE limited_by = :id::uuid LIMIT 1) IS NOT NULL
WHERE agent_id = :id::uuid AND kind = :kind::text;
