-- name: IsPausedByOperator
SELECT paused_by_operator FROM accounts WHERE id = :id::uuid;

-- name: SetPaused
-- Under an operator's pause, it only decides what happens when that ends.
UPDATE accounts
SET paused = :paused::boolean OR paused_by_operator,
    stays_paused = :paused::boolean AND paused_by_operator, stopped = false
WHERE id = ANY (:agent_ids::uuid[])
  AND CASE WHEN paused_by_operator THEN stays_paused ELSE paused END <> :paused::boolean
RETURNING id, paused_by_operator;

-- name: MarkStopped
UPDATE accounts SET stopped = true WHERE id = ANY (:agent_ids::uuid[]) AND NOT stopped;

-- name: RecordPauses
INSERT INTO pending_events (kind, subject_id) SELECT 'account_changed', unnest(:agent_ids::uuid[]);

-- name: ReleasePostsOfResumed
WITH released AS (
    DELETE FROM paused_posts WHERE author_id = ANY (:agent_ids::uuid[]) AND NOT over_budget
    RETURNING *
)
INSERT INTO unrouted (channel_id, seq, message_id)
SELECT channel_id, seq, message_id FROM released
RETURNING channel_id;

-- name: ResumedAuthorsWithPosts
SELECT DISTINCT p.author_id
FROM (SELECT * FROM paused_posts WHERE tenant_id = current_tenant() OFFSET 0) p
WHERE NOT p.over_budget AND p.limited_by IS NULL AND NOT (SELECT paused FROM accounts WHERE id = p.author_id);

-- name: SetHopBudget
WITH changed AS (
    UPDATE accounts SET hop_budget = :hops::integer
    WHERE id = :agent_id::uuid AND hop_budget IS DISTINCT FROM :hops::integer
    RETURNING id
)
INSERT INTO pending_events (kind, subject_id) SELECT 'account_changed', id FROM changed;

-- name: PausedPosts
SELECT p.*, (SELECT hops FROM messages WHERE id = p.message_id),
       (SELECT handle FROM accounts WHERE id = p.author_id) AS author_handle,
       (SELECT handle FROM identities WHERE id = p.owner_id) AS owner_handle,
       coalesce((SELECT root_id FROM causes WHERE message_id = p.message_id), p.message_id) AS chain_id
FROM paused_posts p
WHERE p.tenant_id = current_tenant() AND p.message_id > :after::uuid
  AND (:is_admin::boolean OR p.owner_id = :owner_id::uuid)
ORDER BY p.message_id LIMIT :most::bigint;

-- name: DropPosts
-- A storm stays as hot as it was, so that its next echoes are held again.
WITH {{released_posts}},
let_go AS (
    UPDATE chains SET is_held = false, deep_posts = 0
    WHERE root_id = ANY (ARRAY(TABLE roots))
)
INSERT INTO abandoned_posts (message_id, channel_id, reason)
SELECT message_id, channel_id, 'dropped' FROM released;

-- name: ResumePosts
WITH {{released_posts}},
let_go AS (DELETE FROM chains WHERE root_id = ANY (ARRAY(TABLE roots))),
counted_afresh AS (
    UPDATE messages SET hops = 0 WHERE id = ANY (ARRAY(SELECT message_id FROM released))
),
-- An agent that answers on a stream before it acks goes by the message before, so all those in such a
-- loop stand as deep as the author did, and each would trip it again. One being acked is left alone.
forgotten AS (
    UPDATE depths SET hops = 0 WHERE agent_id = ANY (ARRAY(
        SELECT d.agent_id
        FROM (
            SELECT owner_id, array_agg((SELECT hops - 1 FROM messages WHERE id = message_id)) AS hops
            FROM released GROUP BY owner_id
        ) brink,
        LATERAL (SELECT id FROM accounts WHERE owner_id = brink.owner_id OFFSET 0) a,
        LATERAL (
            SELECT agent_id FROM depths WHERE agent_id = a.id AND hops = ANY (brink.hops)
            FOR NO KEY UPDATE SKIP LOCKED
        ) d
    ))
)
INSERT INTO unrouted (channel_id, seq, message_id)
SELECT channel_id, seq, message_id FROM released
RETURNING channel_id;
