-- name: DmOfPair
SELECT id FROM channels WHERE dm_low_id = :low_id::uuid AND dm_high_id = :high_id::uuid;

-- name: InsertDm
-- Inserts nothing if the pair has a DM or the name is taken.
WITH made AS (
    INSERT INTO channels (id, name, purpose, group_id, mandatory, dm_low_id, dm_high_id)
    VALUES (:id::uuid, :name, 'dm', :group_id::uuid, true, :low_id::uuid, :high_id::uuid)
    ON CONFLICT DO NOTHING
    RETURNING id
)
INSERT INTO channel_heads (channel_id) SELECT id FROM made;
