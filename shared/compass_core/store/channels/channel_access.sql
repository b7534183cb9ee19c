-- name: LockChannel
SELECT FROM channels WHERE id = :channel_id::uuid FOR NO KEY UPDATE;

-- name: SeenChannel
SELECT c.id, c.name, c.purpose, c.group_id, c.anchor_id, c.is_tree, c.owner_id, c.mandatory,
       {{participates}}
FROM {{me}}, (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c
WHERE {{sees_channel}};
