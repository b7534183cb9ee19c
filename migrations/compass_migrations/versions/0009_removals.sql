SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- Agents that only a person may add to a channel. Accounts and channels are never deleted, and
-- foreign keys would lock both tables against the running release.
CREATE TABLE channel_removals (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    PRIMARY KEY (agent_id, channel_id, tenant_id)
);
