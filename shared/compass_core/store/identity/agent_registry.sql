-- name: RegisterUnplaced
INSERT INTO identities (id, kind, handle, display_name, owner_id)
VALUES (:account_id::uuid, 'agent', :handle, :display_name, :owner_id::uuid)
ON CONFLICT DO NOTHING;

-- name: LockOwner
-- So that racing registrations count each other.
SELECT FROM identities WHERE id = :owner_id::uuid FOR NO KEY UPDATE;

-- name: CountAgents
SELECT count(*) FROM identities WHERE owner_id = :owner_id::uuid;

-- name: MyAgents
SELECT i.id, i.handle, i.display_name, i.suspended_at,
       (SELECT handle FROM identities WHERE id = :owner_id::uuid) AS owner_handle,
       (SELECT {{grant_list}} FROM grants g WHERE g.agent_id = i.id) AS grants
FROM identities i
WHERE i.owner_id = :owner_id::uuid AND i.handle > :after::text
ORDER BY i.handle LIMIT :most::bigint;

-- name: WorkspaceAgents
SELECT i.id, i.handle, i.display_name, i.suspended_at, a.handle AS owner_handle,
       (SELECT {{grant_list}} FROM grants g
        WHERE g.agent_id = i.id AND g.workspace_id = current_tenant()) AS grants
FROM accounts a,
     LATERAL (
         SELECT * FROM identities
         WHERE owner_id = a.id
           AND handle > CASE WHEN a.handle = :after_owner::text THEN :after::text ELSE '' END
           AND coalesce(spawned_in = a.tenant_id, true)
         ORDER BY handle LIMIT :most::bigint
     ) i
WHERE a.tenant_id = current_tenant() AND a.kind = 'user' AND a.handle >= :after_owner::text
  AND (:everyones::boolean OR a.id = :caller_id::uuid)
ORDER BY a.handle, i.handle LIMIT :most::bigint;

-- name: SetSuspended
UPDATE identities SET suspended_at = CASE WHEN :suspended::boolean THEN now() END
WHERE id = :id::uuid AND (suspended_at IS NOT NULL) <> :suspended::boolean;

-- name: GrantedWorkspaces
SELECT workspace_id FROM grants WHERE agent_id = :id::uuid;
