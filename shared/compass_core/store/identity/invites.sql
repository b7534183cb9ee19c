-- name: CreateInvite
INSERT INTO invites (id, prefix, code_hash, workspace_id, user_id, created_by, expires_at)
VALUES (:id::uuid, :prefix, :code_hash, current_tenant(), :user_id::uuid, :created_by::uuid,
        now() + :lifetime::interval);

-- name: OpenInvites
SELECT i.id, i.prefix,
       (SELECT handle FROM identities WHERE id = i.user_id) AS user_handle,
       (SELECT handle FROM identities WHERE id = i.created_by) AS created_by_handle,
       (extract(epoch FROM i.created_at) * 1000)::bigint AS created_at_unix_ms,
       (extract(epoch FROM i.expires_at) * 1000)::bigint AS expires_at_unix_ms
FROM invites i
WHERE i.workspace_id = current_tenant() AND i.id > :after::uuid
  AND coalesce(i.expires_at > now(), true)
ORDER BY i.id LIMIT :most::bigint;

-- name: RevokeInvite
DELETE FROM invites i WHERE workspace_id = current_tenant() AND id = :id::uuid
RETURNING (SELECT handle FROM identities WHERE id = i.user_id) AS user_handle;

-- name: DropInviteOf
DELETE FROM invites WHERE workspace_id = current_tenant() AND user_id = :user_id::uuid;

-- name: Invitee
SELECT {{is_pending}} AS pending,
       (SELECT role FROM organization_members
        WHERE user_id = m.user_id AND organization_id = w.organization_id) AS organization_role,
       (SELECT role FROM organization_members
        WHERE user_id = :caller_id::uuid AND organization_id = w.organization_id) AS callers_role
FROM (SELECT :user_id::uuid AS user_id) m,
     (SELECT organization_id FROM workspaces WHERE id = current_tenant() OFFSET 0) w;
