-- name: IsMember
SELECT count(*) > 0 FROM memberships
WHERE user_id = :user_id::uuid AND workspace_id = current_tenant();

-- name: SetGrant
WITH first_grant AS (
    UPDATE identities SET default_workspace_id = current_tenant()
    WHERE id = :agent_id::uuid AND default_workspace_id IS NULL
)
INSERT INTO grants (agent_id, workspace_id, level, granted_by)
VALUES (:agent_id::uuid, current_tenant(), :level, :granted_by::uuid)
ON CONFLICT (agent_id, workspace_id) DO UPDATE
SET level = excluded.level, granted_by = excluded.granted_by
WHERE grants.level <> excluded.level;

-- name: RemoveGrant
DELETE FROM grants WHERE agent_id = :agent_id::uuid AND workspace_id = current_tenant();
