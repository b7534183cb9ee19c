-- name: Snooze
WITH {{put_aside_by_agent}}
INSERT INTO retries AS r (agent_id, channel_id, position, retry_at, snoozed_at)
SELECT agent_id, channel_id, position, now() + :delay::interval, now() FROM put_aside
ORDER BY channel_id, position
ON CONFLICT (agent_id, channel_id, position, tenant_id) DO UPDATE
SET retry_at = excluded.retry_at, snoozed_at = excluded.snoozed_at
WHERE r.parked_at IS NULL;
