SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- Turns that went badly.

ALTER TABLE turns
    -- How many more failures will be blamed on their messages, and not on the agent.
    ADD credit integer NOT NULL DEFAULT 0,
    ADD failing_since timestamptz;

ALTER TABLE retries
    ADD retry_at timestamptz,
    -- The size of the batches in which it comes again.
    ADD most_together integer NOT NULL DEFAULT 1,
    -- Why its last turn failed.
    ADD error text;

-- What an agent's owner is to be told: that it is 'ill', or that mail was 'parked'.
CREATE TABLE due_notices (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    kind text NOT NULL,
    -- Null once told.
    due_at timestamptz,
    told_at timestamptz,
    PRIMARY KEY (tenant_id, agent_id, kind)
);
CREATE INDEX due_notices_due ON due_notices (tenant_id, due_at) WHERE due_at IS NOT NULL;

CREATE OR REPLACE FUNCTION workspaces_with_news() RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT tenant_id FROM paused_posts WHERE over_budget AND NOT told
    UNION
    SELECT tenant_id FROM untold_lapses
    UNION
    SELECT tenant_id FROM due_notices WHERE due_at <= now()
    UNION
    SELECT p.tenant_id
    FROM (SELECT DISTINCT author_id, tenant_id FROM paused_posts WHERE NOT over_budget) p
    WHERE NOT (SELECT paused FROM accounts WHERE id = p.author_id AND tenant_id = p.tenant_id);
END;

-- Posts that stay in history and are delivered to nobody: 'interrupted' or 'dropped'.
CREATE TABLE abandoned_posts (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    message_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    reason text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (message_id, tenant_id)
);
CREATE INDEX abandoned_posts_by_age ON abandoned_posts (at) WHERE at IS NOT NULL;

CREATE FUNCTION old_abandoned_posts(age interval, most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid, message_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT a.tenant_id, a.channel_id, a.message_id FROM abandoned_posts a
    WHERE a.at < now() - age
      AND (SELECT true FROM pins WHERE message_id = a.message_id LIMIT 1) IS NULL
    ORDER BY row_number() OVER (PARTITION BY a.tenant_id) LIMIT most;
END;

-- Causes and storms.

-- The last batch that the agent acked, or its deepest part.
ALTER TABLE depths ADD channel_id uuid, ADD positions int8multirange;

-- A row for each post of an agent that was following some mail.
CREATE TABLE causes (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    message_id uuid NOT NULL,
    author_id uuid NOT NULL,
    -- That mail, by id and by place, until routing has picked the cause from it.
    read_ids uuid[],
    read_in uuid,
    read_at int8multirange,
    -- It is all that the agent had yet to ack there, and not one batch.
    is_backlog boolean NOT NULL,
    cause_id uuid,
    -- The first message of the chain.
    root_id uuid,
    PRIMARY KEY (message_id, tenant_id)
) WITH (fillfactor = 80);
CREATE INDEX causes_by_cause ON causes (cause_id, author_id) WHERE cause_id IS NOT NULL;
CREATE INDEX causes_by_root ON causes (root_id) WHERE root_id IS NOT NULL;

-- Only for a chain that has had an echo, has grown deep, or in which work was handed out.
CREATE TABLE chains (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    root_id uuid NOT NULL,
    heat bigint NOT NULL DEFAULT 0,
    deep_posts bigint NOT NULL DEFAULT 0,
    is_held boolean NOT NULL DEFAULT false,
    handed_out_by uuid,
    PRIMARY KEY (root_id, tenant_id)
) WITH (fillfactor = 50);

-- Set for the posts of a storm. They are `over_budget` too: only a person lets them go.
ALTER TABLE paused_posts ADD root_id uuid;
