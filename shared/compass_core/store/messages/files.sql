-- name: Usage
SELECT bytes FROM file_usage WHERE tenant_id = current_tenant();

-- name: BeginFile
INSERT INTO files (id, uploader_id) VALUES (:id::uuid, :caller_id::uuid);

-- name: LockUpload
UPDATE files SET written_at = now()
WHERE id = :id::uuid AND uploader_id = :caller_id::uuid AND name IS NULL
RETURNING size;

-- name: AddChunk
WITH added AS (
    INSERT INTO file_chunks (file_id, starts_at, data) VALUES (:id::uuid, :offset::bigint, :data::bytea)
    RETURNING octet_length(data) AS size
),
grown AS (UPDATE files SET size = size + (TABLE added) WHERE id = :id::uuid)
INSERT INTO file_usage AS u (bytes) TABLE added
ON CONFLICT (tenant_id) DO UPDATE SET bytes = u.bytes + excluded.bytes
RETURNING bytes;

-- name: ReadChunk
SELECT f.id, f.name, f.size,
       (SELECT data FROM file_chunks WHERE file_id = f.id AND starts_at = :starts_at::bigint) AS data
FROM {{me}},
     (SELECT * FROM files WHERE id = :id::uuid OFFSET 0) f,
     LATERAL (
         SELECT * FROM channels
         WHERE id = (SELECT channel_id FROM messages WHERE id = f.message_id) OFFSET 0
     ) c
WHERE {{participates}};

-- name: Attach
-- A post that waits has had its files since it was scheduled.
UPDATE files SET message_id = :message_id::uuid, name = :name::text
WHERE id = :id::uuid AND uploader_id = :caller_id::uuid AND size = :size::bigint
  AND (name IS NULL OR message_id IS NOT DISTINCT FROM :message_id::uuid);

-- name: Abandon
UPDATE files SET message_id = NULL, name = '', written_at = '-infinity'
WHERE message_id = ANY (:message_ids::uuid[]);

-- name: AbandonedFiles
SELECT * FROM abandoned_files(:age::interval, :most::integer);

-- name: RemoveIfAbandoned
-- Worded so that the index of all abandoned files cannot serve it.
DELETE FROM files
WHERE id = :id::uuid AND num_nulls(message_id) = 1 AND now() - written_at > :age::interval
RETURNING size;

-- name: RemoveChunks
DELETE FROM file_chunks WHERE file_id = :id::uuid;

-- name: FreeQuota
UPDATE file_usage SET bytes = bytes - :size::bigint WHERE tenant_id = current_tenant();
