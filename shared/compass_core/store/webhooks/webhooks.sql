-- name: SetWebhook
INSERT INTO webhooks (agent_id, owner_id, url, origin, secret, encrypted)
VALUES (:agent_id::uuid, :owner_id::uuid, '', '', '', :encrypted::bytea)
ON CONFLICT (agent_id, tenant_id) DO UPDATE
SET url = '', origin = '', secret = '', encrypted = excluded.encrypted,
    channel_id = NULL, position = NULL, attempts = 0, next_attempt_at = NULL,
    call_id = NULL, raised_at = NULL, last_attempt_at = NULL, outcome = NULL, http_status = NULL;

-- name: DeleteWebhook
DELETE FROM webhooks WHERE agent_id = :agent_id::uuid;

-- name: AgentsWithWebhooks
SELECT agent_id FROM webhooks w
WHERE owner_id = :owner_id::uuid AND agent_id > :after::uuid
  AND (SELECT kind = 'agent' FROM accounts WHERE id = w.agent_id)
ORDER BY agent_id LIMIT :most::bigint;

-- name: WebhookStates
SELECT l.tenant_id, l.agent_id, l.url, l.secret, l.encrypted,
       agent.handle, l.attempts, l.next_attempt_at,
       l.last_attempt_at, l.outcome, l.http_status, l.next_attempt_at <= now() AS has_waited,
       NOT (SELECT {{is_held}} FROM (SELECT agent.id, agent.paused) a) AND i.suspended_at IS NULL
           AND (SELECT count(*) > 0 FROM ({{reach}}) reach WHERE workspace_id = l.tenant_id)
           AND (SELECT true FROM keys
                WHERE identity_id = i.id AND revoked_at IS NULL
                  AND coalesce(expires_at > now(), true)
                  AND coalesce(workspace_id = l.tenant_id, true)
                LIMIT 1) IS NOT NULL AS active,
       {{is_owed}} IS TRUE AND (
           SELECT parked_at FROM retries
           WHERE agent_id = agent.id AND channel_id = l.channel_id AND position = l.position
       ) IS NULL
       -- Or it was called for jobs that still wait, and has acked nothing since.
       OR (SELECT true FROM ({{first_waiting_jobs}}) waiting
           WHERE waiting.channel_id = l.channel_id AND waiting.queued_at < l.raised_at
             AND (SELECT changed_at > l.raised_at FROM depths WHERE agent_id = agent.id) IS NOT TRUE
          ) IS TRUE AS awaited
FROM unnest(:agent_ids::uuid[]) AS asked (id),
     LATERAL (SELECT * FROM webhooks WHERE agent_id = asked.id OFFSET 0) l,
     LATERAL (SELECT id, handle, paused FROM accounts WHERE id = asked.id OFFSET 0) agent,
     LATERAL (SELECT * FROM identities WHERE id = asked.id OFFSET 0) i
ORDER BY l.agent_id;
