-- name: Recipient
SELECT a.id, a.handle, a.kind = 'agent' AS is_agent, coalesce(a.owner_id, a.id) AS owner_id,
       a.home_channel_id, {{sees_account}} AS is_seen
FROM {{me}}, (SELECT * FROM accounts WHERE id = :id::uuid OFFSET 0) a;
