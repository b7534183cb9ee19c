SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

CREATE TABLE requests (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    message_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    requester_id uuid NOT NULL,
    recipient_id uuid NOT NULL,
    deadline timestamptz NOT NULL,
    -- The last reply that was routed in time.
    reply_id uuid,
    -- 'answered', 'failed' or 'expired'. Null until a finish is routed, or somebody asks.
    state text,
    reason text,
    PRIMARY KEY (message_id, tenant_id)
) WITH (fillfactor = 70);
CREATE INDEX requests_by_channel ON requests (channel_id) WHERE channel_id IS NOT NULL;
