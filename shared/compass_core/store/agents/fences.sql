-- name: HasFence
SELECT true FROM unnest(:ids::uuid[]) AS anchor (id)
WHERE (SELECT bool_or(is_private OR has_rules) FROM ({{trees_of_anchor}}) c)
   OR (SELECT bool_or(subtree) FROM channel_rules WHERE agent_id = anchor.id)
LIMIT 1;

-- name: AnchorsAccessList
SELECT bool_or(is_private OR has_rules) FROM channels WHERE anchor_id = :id::uuid;

-- name: PassOnRules
WITH gone AS (DELETE FROM channel_rules WHERE agent_id = :id::uuid RETURNING *)
INSERT INTO channel_rules AS r (channel_id, agent_id, level, subtree)
SELECT gone.channel_id, heir.id, gone.level, gone.subtree
FROM gone, LATERAL (
    SELECT id FROM (SELECT * FROM identities WHERE spawner_id = :id::uuid OFFSET 0) spawned
    WHERE spawned_in = current_tenant()
    UNION
    SELECT id FROM accounts WHERE parent_id = :id::uuid AND gone.subtree
) heir
ON CONFLICT (tenant_id, channel_id, agent_id) DO UPDATE
SET level = least(r.level, excluded.level), subtree = r.subtree OR excluded.subtree;
