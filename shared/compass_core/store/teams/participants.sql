-- name: StoredMembers
-- Also those whom a rule or a move keeps out for now.
SELECT account_id, subscribed FROM channel_members WHERE channel_id = :id::uuid
UNION ALL
SELECT account_id, subscribed FROM channel_subscriptions
WHERE channel_id = :id::uuid AND :is_tree::boolean;
