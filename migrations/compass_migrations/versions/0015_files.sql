SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

CREATE TABLE files (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    uploader_id uuid NOT NULL,
    size bigint NOT NULL DEFAULT 0,
    written_at timestamptz NOT NULL DEFAULT now(),
    -- Null until it is posted. The message is null again once it has been removed.
    message_id uuid,
    name text,
    PRIMARY KEY (id, tenant_id)
);
CREATE INDEX files_by_message ON files (message_id) WHERE message_id IS NOT NULL;
CREATE INDEX files_of_no_message ON files (written_at) WHERE message_id IS NULL;

CREATE TABLE file_chunks (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    file_id uuid NOT NULL,
    starts_at bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (file_id, starts_at, tenant_id)
);

-- The sum of a workspace's files, posted or not.
CREATE TABLE file_usage (
    tenant_id uuid PRIMARY KEY DEFAULT current_tenant(),
    bytes bigint NOT NULL
) WITH (fillfactor = 50);

CREATE FUNCTION abandoned_files(age interval, most integer)
RETURNS TABLE (workspace_id uuid, file_id uuid) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT f.tenant_id, f.id FROM files f WHERE f.message_id IS NULL AND f.written_at < now() - age
    ORDER BY row_number() OVER (PARTITION BY f.tenant_id) LIMIT most;
END;
