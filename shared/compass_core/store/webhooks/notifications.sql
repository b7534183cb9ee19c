-- name: NotifiersDue
SELECT * FROM notifiers_due(:gather::interval, :most::integer);

-- name: LockDue
SELECT {{notifier_columns}}, (SELECT slug FROM workspaces WHERE id = notifiers.tenant_id) AS workspace
FROM notifiers
WHERE tenant_id = current_tenant() AND id = ANY (:ids::uuid[]) AND next_attempt_at <= now()
ORDER BY id FOR NO KEY UPDATE SKIP LOCKED;

-- name: DropOld
DELETE FROM notifications WHERE notifier_id = :id::uuid AND at < now() - :kept::interval;

-- name: FillCall
UPDATE notifications SET is_in_call = true
WHERE notifier_id = :id::uuid AND message_id = ANY (ARRAY(
    SELECT message_id FROM notifications WHERE notifier_id = :id::uuid ORDER BY message_id LIMIT :most::integer
));

-- name: StillToTell
-- Access is judged now, as at any hand-over. Mentions come last, so that a flood of them hides nothing.
SELECT n.message_id, n.kind, n.at
FROM {{me}},
     (SELECT * FROM notifications WHERE notifier_id = :id::uuid AND is_in_call OFFSET 0) n,
     LATERAL (SELECT channel_id FROM messages WHERE id = n.message_id OFFSET 0) m,
     LATERAL (SELECT * FROM channels WHERE id = m.channel_id OFFSET 0) c
WHERE me.kind = 'user' AND {{participates}}
  AND (n.kind <> 'ask' OR (SELECT NOT bool_and(answered) FROM asks WHERE message_id = n.message_id))
ORDER BY n.kind = 'mention', n.message_id;

-- name: ClaimCall
-- One that was not accepted is repeated under its id.
UPDATE notifiers
SET call_id = coalesce(call_id, gen_random_uuid()), attempts = attempts + 1,
    next_attempt_at = now() + :seconds::float8 * interval '1 second'
WHERE tenant_id = current_tenant() AND id = :id::uuid
RETURNING call_id;

-- name: RecordCall
UPDATE notifiers
SET last_attempt_at = now(), outcome = :outcome::smallint, http_status = :http_status::smallint,
    next_attempt_at = now() + :seconds::float8 * interval '1 second'
WHERE tenant_id = current_tenant() AND id = :id::uuid AND call_id = :call_id::uuid;

-- name: EndCall
WITH told AS (DELETE FROM notifications WHERE notifier_id = :id::uuid AND is_in_call)
UPDATE notifiers SET call_id = NULL, attempts = 0 WHERE tenant_id = current_tenant() AND id = :id::uuid;
