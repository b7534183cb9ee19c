SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- When the agent last put the message off, unless a turn has failed on it since.
ALTER TABLE retries ADD snoozed_at timestamptz;

CREATE TABLE scheduled_posts (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    author_id uuid NOT NULL,
    owner_id uuid NOT NULL,
    -- A serialised compass.v1.PostMessageRequest.
    request bytea NOT NULL,
    client_request_id text,
    request_hash bytea,
    is_reminder boolean NOT NULL,
    -- With a key that an agent's owner made for one command.
    by_owner boolean NOT NULL,
    cron text,
    time_zone text,
    due_at timestamptz NOT NULL,
    -- When the sweeper next looks at it: when it is due, unless it has failed or been refused.
    visit_at timestamptz NOT NULL,
    refusal text,
    -- What its author was following: its hops, and its row of `causes`.
    hops integer NOT NULL,
    cause jsonb,
    PRIMARY KEY (id, tenant_id)
);
CREATE INDEX scheduled_posts_by_visit ON scheduled_posts (tenant_id, visit_at)
    WHERE visit_at IS NOT NULL;
CREATE INDEX scheduled_posts_by_author ON scheduled_posts (author_id, id)
    WHERE author_id IS NOT NULL;
CREATE INDEX scheduled_posts_by_owner ON scheduled_posts (owner_id, id) WHERE owner_id IS NOT NULL;
CREATE INDEX scheduled_posts_repeating ON scheduled_posts (author_id) WHERE cron IS NOT NULL;
CREATE INDEX scheduled_posts_refused ON scheduled_posts (author_id) WHERE refusal IS NOT NULL;
CREATE UNIQUE INDEX scheduled_posts_by_request
    ON scheduled_posts (author_id, client_request_id, tenant_id) WHERE client_request_id IS NOT NULL;

-- A probe for each workspace, however many posts wait.
CREATE FUNCTION workspaces_with_due_posts() RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT w.id FROM workspaces w
    WHERE (SELECT true FROM scheduled_posts WHERE tenant_id = w.id AND visit_at <= now() LIMIT 1);
END;

-- A row for each routed message that has a deadline.
CREATE TABLE expirations (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    position bigint NOT NULL,
    -- Null once it is owed to nobody.
    due_at timestamptz,
    PRIMARY KEY (channel_id, position, tenant_id)
);
CREATE INDEX expirations_due ON expirations (due_at) WHERE due_at IS NOT NULL;

CREATE FUNCTION channels_with_expired_mail(most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid, spans bigint[])
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT e.tenant_id, e.channel_id, array_agg(DISTINCT e.position / 1024) FROM expirations e
    WHERE e.due_at <= now() GROUP BY e.tenant_id, e.channel_id
    ORDER BY row_number() OVER (PARTITION BY e.tenant_id ORDER BY min(e.due_at)) LIMIT most;
END;

-- For receipts: what expired before an agent had acked it, in a row for each span of 1,024.
CREATE TABLE missed_mail (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    span bigint NOT NULL,
    agent_id uuid NOT NULL,
    positions int8multirange NOT NULL,
    PRIMARY KEY (channel_id, span, agent_id, tenant_id)
) WITH (fillfactor = 70);
