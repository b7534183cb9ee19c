SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

CREATE TABLE requests (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    message_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    requester_id uuid NOT NULL,
    -- Null for a job.
    recipient_id uuid,
    deadline timestamptz NOT NULL,
    -- The replies that were routed in time, the one that counts, and whether that names the request.
    reply_ids uuid[] NOT NULL DEFAULT '{}',
    reply_id uuid,
    is_named boolean NOT NULL DEFAULT false,
    -- When a turn last left it undone. No earlier reply counts, unless it finishes it.
    failed_at timestamptz,
    -- 'answered', 'failed' or 'expired'. Null until a finish is routed, or somebody asks.
    state text,
    -- Why it failed, or else why the last turn on it did.
    reason text NOT NULL DEFAULT '',
    PRIMARY KEY (message_id, tenant_id)
) WITH (fillfactor = 70);
CREATE INDEX requests_by_channel ON requests (channel_id) WHERE channel_id IS NOT NULL;
