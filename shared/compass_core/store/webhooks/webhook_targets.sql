-- name: LockTargets
SELECT tenant_id, agent_id, url, secret, encrypted FROM webhooks
WHERE agent_id = ANY (:agent_ids::uuid[]) ORDER BY agent_id FOR NO KEY UPDATE;

-- name: StoreTarget
UPDATE webhooks
SET url = :url::text, origin = :origin::text, secret = :secret::bytea, encrypted = :encrypted::bytea
WHERE agent_id = :agent_id::uuid;

-- name: ReleaseBeforeServes
SELECT has_nodes_before_0007();
