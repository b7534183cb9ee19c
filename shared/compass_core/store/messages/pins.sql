-- name: Board
SELECT message_id, position FROM pins WHERE channel_id = :channel_id::uuid;

-- name: Pin
INSERT INTO pins (channel_id, message_id, position, pinned_by)
VALUES (:channel_id::uuid, :message_id::uuid, :position::integer, :caller_id::uuid);

-- name: Unpin
DELETE FROM pins WHERE channel_id = :channel_id::uuid AND message_id = :message_id::uuid;
