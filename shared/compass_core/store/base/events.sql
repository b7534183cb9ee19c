-- name: RecordEvent
INSERT INTO pending_events (kind, subject_id, detail)
VALUES (:kind, :subject_id::uuid, :detail::jsonb);

-- name: RecordTreeChanges
INSERT INTO pending_events (kind, subject_id, detail)
SELECT 'channel_changed', c.id, :detail::jsonb
FROM unnest(:anchor_ids::uuid[]) AS anchor (id),
     LATERAL ({{trees_of_anchor}}) c;

-- name: LockEventHead
SELECT FROM event_heads WHERE tenant_id = current_tenant() FOR NO KEY UPDATE;

-- name: NumberEvents
-- Nothing in a database tells a restore from a restart. So after either the numbers skip, past any
-- that a lost stretch of the log may have used. By a random amount, so that two restores of one
-- backup do not meet. Whoever resumes from a skipped number has seen events that are gone.
WITH log AS MATERIALIZED (
    SELECT head, head + CASE
        WHEN incarnation = database_incarnation() THEN 0
        ELSE (2 ^ 32 + random() * 2 ^ 40)::bigint
    END AS start
    FROM event_heads WHERE tenant_id = current_tenant()
),
taken AS (
    DELETE FROM pending_events
    WHERE tenant_id = current_tenant() AND id <= (
        SELECT max(id) FROM (
            SELECT id FROM pending_events WHERE tenant_id = current_tenant()
            ORDER BY id LIMIT :most::bigint
        ) oldest
    )
    RETURNING *
),
numbered AS (
    INSERT INTO events (seq, kind, subject_id, detail, at)
    SELECT (SELECT start FROM log) + row_number() OVER (ORDER BY id), kind, subject_id, detail, at
    FROM taken
    RETURNING seq
),
advanced AS (
    UPDATE event_heads
    SET head = (SELECT max(seq) FROM numbered), incarnation = database_incarnation(),
        skipped = skipped + (SELECT int8multirange(int8range(head, start, '(]')) FROM log)
    WHERE tenant_id = current_tenant() AND EXISTS (SELECT FROM numbered)
)
SELECT count(*) FROM numbered;

-- name: PruneEvents
-- Times do not quite follow seq, so it stops at the first event that must stay.
WITH pruned AS (
    DELETE FROM events
    WHERE tenant_id = current_tenant() AND seq < (
        SELECT coalesce(min(seq) FILTER (WHERE at >= now() - :age::interval), max(seq) + 1)
        FROM (
            SELECT seq, at FROM events WHERE tenant_id = current_tenant()
            ORDER BY seq LIMIT :most::bigint
        ) oldest
    )
    RETURNING seq
),
advanced AS (
    UPDATE event_heads
    SET pruned_through = (SELECT max(seq) FROM pruned),
        skipped = skipped * int8multirange(int8range((SELECT max(seq) FROM pruned), NULL))
    WHERE tenant_id = current_tenant() AND EXISTS (SELECT FROM pruned)
)
SELECT count(*) FROM pruned;

-- name: DropOvertakenPresence
WITH page AS MATERIALIZED (
    SELECT seq, kind, subject_id, at FROM events
    WHERE tenant_id = current_tenant()
      AND seq > (SELECT compacted_through FROM event_heads WHERE tenant_id = current_tenant())
    ORDER BY seq LIMIT :most::bigint
),
aged AS MATERIALIZED (
    SELECT * FROM page WHERE seq < (
        SELECT coalesce(min(seq) FILTER (WHERE at >= now() - :age::interval), max(seq) + 1) FROM page
    )
),
dropped AS (
    DELETE FROM events
    WHERE tenant_id = current_tenant() AND seq = ANY (ARRAY(
        SELECT seq FROM aged
        WHERE kind = 'agent_presence_changed'
          -- A retired agent has no presence left.
          AND (SELECT (changed_at > aged.at) IS TRUE FROM presences WHERE agent_id = aged.subject_id)
              IS NOT FALSE
          -- The log always ends with an event, which is how a subscriber reaches its head.
          AND seq < (SELECT head FROM event_heads WHERE tenant_id = current_tenant())
    ))
    RETURNING seq
),
advanced AS (
    UPDATE event_heads SET compacted_through = (SELECT max(seq) FROM aged)
    WHERE tenant_id = current_tenant() AND EXISTS (SELECT FROM aged)
)
SELECT count(*) FROM dropped;

-- name: ContinuesFrom
SELECT :seq::bigint BETWEEN pruned_through AND head AND NOT skipped @> :seq::bigint
FROM event_heads WHERE tenant_id = current_tenant();

-- name: LogExtent
SELECT head, pruned_through FROM event_heads WHERE tenant_id = current_tenant();
