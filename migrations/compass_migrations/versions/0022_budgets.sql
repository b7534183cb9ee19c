SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

CREATE TABLE usage_reports (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    -- It leads with the time.
    id uuid NOT NULL,
    agent_id uuid NOT NULL,
    request_id text NOT NULL,
    owner_id uuid NOT NULL,
    -- The agent and those above it, at the time.
    lineage uuid[] NOT NULL,
    -- What it was working on.
    message_id uuid,
    model text NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost_usd numeric NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, id)
);
CREATE UNIQUE INDEX usage_reports_by_request ON usage_reports (agent_id, request_id, tenant_id)
    WHERE request_id <> '';
CREATE INDEX usage_reports_by_message ON usage_reports (message_id) WHERE message_id IS NOT NULL;

CREATE FUNCTION workspaces_with_old_usage(age interval) RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT w.id FROM workspaces w
    WHERE (SELECT at FROM usage_reports WHERE tenant_id = w.id ORDER BY id LIMIT 1) < now() - age;
END;

CREATE TABLE limits (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    -- 'posts', 'turns', 'tokens' or 'cost'.
    kind text NOT NULL,
    amount numeric NOT NULL,
    period interval NOT NULL,
    used numeric NOT NULL DEFAULT 0,
    -- Null until something is spent.
    ends_at timestamptz,
    is_reached boolean NOT NULL GENERATED ALWAYS AS (used >= amount) STORED,
    -- Some of `paused_posts` may wait for it.
    holds_posts boolean NOT NULL DEFAULT false,
    -- The share of which its owner has yet to be told, and when each was last noted.
    due_percent integer NOT NULL DEFAULT 0,
    warned_at timestamptz,
    alarmed_at timestamptz,
    -- When the sweeper has something to do for it.
    visit_at timestamptz GENERATED ALWAYS AS (CASE
        WHEN due_percent > 0 OR holds_posts AND used < amount THEN '-infinity'
        WHEN used >= amount THEN ends_at
    END) STORED,
    PRIMARY KEY (agent_id, kind, tenant_id)
) WITH (fillfactor = 50);
-- Of an array, so that it serves no search for one agent's.
CREATE INDEX limits_by_kind ON limits (tenant_id, (ARRAY[kind]));
CREATE INDEX limits_reached ON limits (tenant_id) WHERE is_reached;
CREATE INDEX limits_to_visit ON limits (visit_at) WHERE visit_at IS NOT NULL;

CREATE FUNCTION workspaces_with_due_limits() RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT DISTINCT tenant_id FROM limits WHERE visit_at <= now();
END;

-- Those on an agent and its ancestors. It is a function so that nothing else pays for its plan.
CREATE FUNCTION limits_over(agent uuid) RETURNS SETOF limits LANGUAGE plpgsql STABLE ROWS 1 AS $$
BEGIN
    RETURN QUERY
    WITH RECURSIVE chain (id) AS (
        SELECT agent
        UNION
        SELECT (SELECT parent_id FROM accounts WHERE id = chain.id) FROM chain WHERE chain.id IS NOT NULL
    )
    SELECT l.* FROM chain, LATERAL (SELECT * FROM limits WHERE agent_id = chain.id OFFSET 0) l;
END
$$;

-- The agent whose limit on posts holds it.
ALTER TABLE paused_posts ADD limited_by uuid;
-- squawk-ignore require-concurrent-index-creation
CREATE INDEX paused_posts_by_limit ON paused_posts (limited_by, seq) WHERE limited_by IS NOT NULL;
-- squawk-ignore require-concurrent-index-creation
CREATE INDEX paused_posts_in_line ON paused_posts (author_id, channel_id, seq) WHERE num_nulls(limited_by) = 0;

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
    FROM (
        SELECT DISTINCT author_id, tenant_id FROM paused_posts WHERE NOT over_budget AND limited_by IS NULL
    ) p
    WHERE NOT (SELECT paused FROM accounts WHERE id = p.author_id AND tenant_id = p.tenant_id);
END;
