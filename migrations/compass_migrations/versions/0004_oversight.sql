-- Receipts.

-- One row for each routed message that mentions anyone. Steer rows go when they are acked.
CREATE TABLE mentions (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    position bigint NOT NULL,
    steered uuid[] NOT NULL,
    unresolved text[] NOT NULL,
    PRIMARY KEY (channel_id, position, tenant_id)
);

-- The loop breaker and pauses.

ALTER TABLE messages ADD hops integer NOT NULL DEFAULT 0;
ALTER TABLE channel_log ADD hops integer NOT NULL DEFAULT 0;
ALTER TABLE accounts ADD hop_budget integer, ADD paused boolean NOT NULL DEFAULT false;

-- The most hops in the last batch that an agent acked. Written when that changes, and for steers.
CREATE TABLE depths (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    hops integer NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (agent_id, tenant_id)
) WITH (fillfactor = 50);

-- Stored and readable, but held back from routing.
CREATE TABLE paused_posts (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    message_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    seq bigint NOT NULL,
    author_id uuid NOT NULL,
    owner_id uuid NOT NULL,
    -- Otherwise its author is paused.
    over_budget boolean NOT NULL,
    told boolean NOT NULL DEFAULT false,
    paused_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, message_id)
);
CREATE INDEX paused_posts_by_author ON paused_posts (author_id, tenant_id) WHERE NOT over_budget;
CREATE INDEX paused_posts_untold ON paused_posts (tenant_id) WHERE over_budget AND NOT told;
CREATE INDEX paused_posts_told ON paused_posts (channel_id, owner_id) WHERE told;

-- Parked messages, and notices of lapsed turns.

ALTER TABLE retries
    ADD attempts integer NOT NULL DEFAULT 0,
    ADD parked_at timestamptz,
    -- Set if the agent rejected it.
    ADD reason text,
    -- Kept after the message is settled, so that its receipt does not claim an ack.
    ADD discarded boolean NOT NULL DEFAULT false;
CREATE INDEX retries_parked ON retries (tenant_id, agent_id, channel_id, position)
    WHERE parked_at IS NOT NULL AND NOT discarded;

-- Tells a lease that lapsed in an outage from one that its agent let go.
ALTER TABLE api_nodes ADD alive_since timestamptz NOT NULL DEFAULT now();

CREATE TABLE untold_lapses (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, agent_id)
);

CREATE FUNCTION workspaces_with_news() RETURNS SETOF uuid LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT tenant_id FROM paused_posts WHERE over_budget AND NOT told
    UNION
    SELECT tenant_id FROM untold_lapses
    UNION
    SELECT p.tenant_id
    FROM (SELECT DISTINCT author_id, tenant_id FROM paused_posts WHERE NOT over_budget) p
    WHERE NOT (SELECT paused FROM accounts WHERE id = p.author_id AND tenant_id = p.tenant_id);
END;

-- Wake-ups.

CREATE TABLE webhooks (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    owner_id uuid NOT NULL,
    url text NOT NULL,
    origin text NOT NULL,
    -- Not hashed, since it signs each call.
    secret bytea NOT NULL,
    -- The oldest message that was owed at the last call. The backoff lasts while it is.
    channel_id uuid,
    position bigint,
    attempts integer NOT NULL DEFAULT 0,
    next_attempt_at timestamptz,
    -- The call that has yet to be accepted, if any.
    call_id uuid,
    raised_at timestamptz,
    last_attempt_at timestamptz,
    -- A compass.v1.WakeOutcome.
    outcome smallint,
    http_status smallint,
    PRIMARY KEY (agent_id, tenant_id),
    FOREIGN KEY (agent_id, tenant_id) REFERENCES accounts
) WITH (fillfactor = 70);
CREATE INDEX webhooks_by_owner ON webhooks (owner_id, agent_id, tenant_id)
    WHERE owner_id IS NOT NULL;

CREATE FUNCTION webhooks_after(last_agent uuid, last_workspace uuid, most integer)
RETURNS TABLE (agent_id uuid, workspace_id uuid) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT w.agent_id, w.tenant_id FROM webhooks w
    WHERE (w.agent_id, w.tenant_id) > (last_agent, last_workspace)
    ORDER BY w.agent_id, w.tenant_id LIMIT most;
END;
