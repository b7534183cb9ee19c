-- Allowances and counts change only under the lock on the owner's tree.

-- name: Spawners
-- An agent and those that it answers to, nearest first. `allowed` is null with no allowance.
WITH RECURSIVE asked (id, workspace_id) AS (SELECT :id::uuid, current_tenant()),
{{spawners}}
SELECT a.id, a.handle, a.spawn_requested AS requested, a.spawned_count AS live,
       CASE WHEN a.spawn_requested IS NOT NULL THEN least(a.spawn_requested, a.spawn_approved) END
           AS allowed
FROM spawners s, LATERAL (SELECT * FROM accounts WHERE id = s.id OFFSET 0) a
ORDER BY s.distance;

-- name: CountSpawned
UPDATE accounts SET spawned_count = spawned_count + :change::integer WHERE id = ANY (:ids::uuid[]);

-- name: RegisterSpawn
WITH marked AS (
    UPDATE identities
    SET spawner_id = :spawner_id::uuid, spawned_in = current_tenant(),
        default_workspace_id = current_tenant()
    WHERE id = :id::uuid
)
INSERT INTO grants (agent_id, workspace_id, level, granted_by)
VALUES (:id::uuid, current_tenant(), :level, :spawner_id::uuid);

-- name: PassOnSpawned
-- The leaving agent will no longer hold them back, so its own limit goes into their grants.
-- Returns those whose grants changed.
WITH passed AS (
    UPDATE identities SET spawner_id = :heir_id::uuid
    WHERE spawner_id = :id::uuid AND spawned_in = current_tenant()
    RETURNING id
),
held AS MATERIALIZED (
    SELECT (SELECT level FROM grants WHERE agent_id = i.id AND workspace_id = current_tenant()
            AND i.suspended_at IS NULL) AS level
    FROM identities i WHERE i.id = :id::uuid
),
lowered AS (
    UPDATE grants SET level = 'read'
    WHERE agent_id = ANY (ARRAY(SELECT passed.id FROM passed, held WHERE held.level = 'read'))
      AND workspace_id = current_tenant() AND level <> 'read'
    RETURNING agent_id
),
removed AS (
    DELETE FROM grants
    WHERE agent_id = ANY (ARRAY(SELECT passed.id FROM passed, held WHERE held.level IS NULL))
      AND workspace_id = current_tenant()
    RETURNING agent_id
)
SELECT agent_id FROM lowered UNION ALL SELECT agent_id FROM removed;
