-- name: RecordRequest
-- A racing repeat waits here for the first to commit.
INSERT INTO task_requests (author_id, client_request_id, request_hash, made_id)
VALUES (:author_id::uuid, :client_request_id::text, :request_hash::bytea, :made_id::uuid)
ON CONFLICT DO NOTHING;

-- name: FirstRequest
SELECT request_hash, made_id FROM task_requests
WHERE author_id = :author_id::uuid AND client_request_id = :client_request_id::text;
