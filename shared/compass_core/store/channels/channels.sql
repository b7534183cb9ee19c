-- name: InsertChannel
WITH head AS (INSERT INTO channel_heads (channel_id) VALUES (:id::uuid))
INSERT INTO channels (
    id, name, folded_name, purpose, group_id, anchor_id, audience_id, is_tree, owner_id, mandatory,
    is_queue, creator_id
)
VALUES (:id::uuid, :name, :folded_name::text, 'ordinary', :group_id::uuid, :anchor_id::uuid,
        :audience_id::uuid, :is_tree, :owner_id::uuid, :mandatory, :is_queue, :creator_id::uuid);

-- name: PersonBehind
SELECT owner_id FROM accounts WHERE id = :id::uuid;

-- name: SetAnchor
UPDATE channels SET anchor_id = :anchor_id::uuid, audience_id = :audience_id::uuid
WHERE id = :id::uuid;

-- name: SetPolicy
UPDATE channels SET owner_id = :owner_id::uuid, mandatory = :mandatory WHERE id = :id::uuid;

-- name: UpdateChannel
UPDATE channels
SET name = :name::text, folded_name = :folded_name::text,
    is_archived = coalesce(:is_archived::boolean, is_archived)
WHERE id = :id::uuid
  AND (name, is_archived) IS DISTINCT FROM (:name::text, coalesce(:is_archived::boolean, is_archived));

-- name: AgentMembers
SELECT account_id FROM channel_members WHERE channel_id = :id::uuid AND is_agent;
