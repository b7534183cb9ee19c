-- name: OrdinaryNamed
SELECT id FROM (
    SELECT * FROM channels WHERE name = :name::text AND tenant_id = current_tenant() OFFSET 0
) c
WHERE purpose = 'ordinary' AND coalesce(anchor_id = :anchor_id::uuid, :anchor_id::uuid IS NULL)
LIMIT 10;

-- name: IsNameable
SELECT :is_admin::boolean OR (
    SELECT count(*) > 0 FROM channel_rules
    WHERE tenant_id = current_tenant() AND channel_id = :id::uuid AND agent_id = :agent_id::uuid
)
FROM accounts WHERE id = :agent_id::uuid AND kind = 'agent';

-- name: OwnersOfTrees
SELECT DISTINCT owner_id FROM accounts
WHERE id = ANY (:ids::uuid[] || (SELECT anchor_id FROM channels WHERE id = :id::uuid))
ORDER BY 1;

-- name: AllParticipants
WITH RECURSIVE asked_channels (id) AS (SELECT :id::uuid),
{{descent}}
SELECT account_id FROM participants WHERE is_agent;

-- name: ClearRules
DELETE FROM channel_rules
WHERE tenant_id = current_tenant() AND channel_id = :id::uuid AND agent_id = ANY (:ids::uuid[])
RETURNING agent_id, has_let_in;

-- name: NoteLetIn
UPDATE channel_rules SET has_let_in = true
WHERE tenant_id = current_tenant() AND channel_id = :id::uuid AND agent_id = ANY (:ids::uuid[]);

-- name: SetRules
INSERT INTO channel_rules (channel_id, agent_id, level, subtree)
SELECT :id::uuid, unnest(:ids::uuid[]), :level::text, :subtree::boolean
ON CONFLICT (tenant_id, channel_id, agent_id) DO UPDATE
SET level = excluded.level, subtree = excluded.subtree;

-- name: MarkChannel
-- Returns its audience, if that has just lost sight of it.
UPDATE channels c
SET is_private = coalesce(:private::boolean, is_private),
    has_rules = (SELECT true FROM channel_rules
                 WHERE tenant_id = current_tenant() AND channel_id = :id::uuid LIMIT 1) IS NOT NULL
WHERE id = :id::uuid
RETURNING CASE WHEN is_private AND (SELECT NOT is_private FROM channels WHERE id = :id::uuid)
               THEN audience_id END;

-- name: NameAndPrivacy
SELECT name, is_private FROM channels WHERE id = :id::uuid;

-- name: Rules
SELECT r.agent_id, r.level, r.subtree, (SELECT {{agent_name}} FROM accounts a WHERE id = r.agent_id) AS name
FROM channel_rules r WHERE tenant_id = current_tenant() AND channel_id = :id::uuid
ORDER BY name;
