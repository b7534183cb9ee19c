-- name: LockCoordinationChannel
SELECT id FROM channels WHERE owner_id = :manager_id::uuid AND purpose = 'coordination'
FOR NO KEY UPDATE;

-- name: ManagerAndReports
SELECT handle, owner_id, ARRAY(SELECT id FROM accounts WHERE parent_id = :manager_id::uuid) AS ids
FROM accounts WHERE id = :manager_id::uuid;

-- name: InsertCoordinationChannel
WITH head AS (INSERT INTO channel_heads (channel_id) VALUES (:id::uuid))
INSERT INTO channels (id, name, purpose, group_id, owner_id, mandatory)
VALUES (:id::uuid, :name, 'coordination', :group_id::uuid, :manager_id::uuid, true);
