-- name: LockChannel
SELECT FROM channels WHERE id = :channel_id::uuid FOR NO KEY UPDATE;

-- name: SeenChannel
SELECT c.id, c.name, c.purpose, c.group_id, c.anchor_id, c.is_tree, c.owner_id, c.mandatory,
       {{participates}}, c.is_queue, c.is_private OR c.has_rules, {{access_rule}} IS NOT NULL,
       (me.id IN (
           c.creator_id, c.owner_id, (SELECT owner_id FROM accounts WHERE id = c.anchor_id),
           (SELECT owner_id FROM accounts WHERE id = c.owner_id)
       )) IS TRUE
FROM {{me}}, (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c
WHERE :even_unseen::boolean OR {{sees_channel}};
