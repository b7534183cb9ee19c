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
