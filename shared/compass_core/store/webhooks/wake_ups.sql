-- name: WebhooksAfter
SELECT * FROM webhooks_after(:agent_id::uuid, :workspace_id::uuid, :most::integer);

-- name: DropWebhooksOfRetired
DELETE FROM webhooks WHERE agent_id = ANY (ARRAY(
    SELECT asked.id FROM unnest(:agent_ids::uuid[]) AS asked (id)
    WHERE (SELECT kind FROM accounts WHERE id = asked.id) = 'retired'
));

-- name: AbsentAndBehind
-- Walks no tree, so it may name an agent whose mail is parked or no longer its to read.
SELECT asked.id FROM unnest(:agent_ids::uuid[]) AS asked (id)
WHERE CASE
    WHEN (SELECT {{presence_now}} <> 'offline' FROM (SELECT asked.id) a) THEN false
    WHEN (SELECT retry_at > now() FROM turns WHERE agent_id = asked.id) THEN false
    ELSE (SELECT true FROM ({{unacked_mail}}) mail WHERE agent_id = asked.id LIMIT 1)
      OR (SELECT true FROM (SELECT asked.id) agent, LATERAL ({{first_waiting_jobs}}) waiting LIMIT 1)
END;

-- name: FirstWaitingJobs
SELECT agent.id AS agent_id, waiting.channel_id, waiting.position
FROM unnest(:agent_ids::uuid[]) AS agent (id), LATERAL ({{first_waiting_jobs}}) waiting,
     LATERAL (SELECT * FROM accounts WHERE id = agent.id OFFSET 0) me,
     LATERAL (SELECT * FROM channels WHERE id = waiting.channel_id OFFSET 0) c
WHERE {{participates}};

-- name: LockWebhooks
SELECT agent_id FROM webhooks WHERE agent_id = ANY (:agent_ids::uuid[])
FOR NO KEY UPDATE SKIP LOCKED;

-- name: ClaimCall
-- A call that was not accepted is repeated under its id. One that was gets a new id, or a receiver
-- that drops duplicates would never start the agent again.
UPDATE webhooks w
SET channel_id = :channel_id::uuid, position = :position::bigint, attempts = :attempt::integer,
    next_attempt_at = now() + :seconds::float8 * interval '1 second',
    call_id = coalesce(CASE WHEN :attempt::integer > 1 THEN call_id END, gen_random_uuid()),
    raised_at = CASE WHEN :attempt::integer > 1 AND call_id IS NOT NULL THEN raised_at ELSE now() END
WHERE agent_id = :agent_id::uuid
RETURNING call_id, raised_at, tenant_id, agent_id, url, secret, encrypted,
          (SELECT handle FROM identities WHERE id = w.owner_id) AS owner_handle,
          (SELECT slug FROM workspaces WHERE id = w.tenant_id) AS workspace;

-- name: RecordCall
-- Changes nothing if the webhook was replaced meanwhile, or called again.
UPDATE webhooks
SET last_attempt_at = now(), outcome = :outcome::smallint, http_status = :http_status::smallint,
    next_attempt_at = now() + :seconds::float8 * interval '1 second',
    call_id = CASE WHEN NOT :accepted::boolean THEN call_id END
WHERE agent_id = :agent_id::uuid AND call_id = :call_id::uuid AND attempts = :attempt::integer;
