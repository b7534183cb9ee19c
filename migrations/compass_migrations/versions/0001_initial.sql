-- Some indexes are partial on a first column that is never null. That keeps them from queries with
-- no condition on it: while a table is tiny all its indexes cost the same, and a plan made then
-- would otherwise go on reading the wrong one from end to end.

-- Global tables: who exists, and which workspaces they may enter.

CREATE TABLE organizations (
    id uuid PRIMARY KEY,
    slug text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE workspaces (
    id uuid PRIMARY KEY,
    organization_id uuid NOT NULL REFERENCES organizations,
    slug text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE identities (
    id uuid PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('user', 'agent', 'system')),
    handle text NOT NULL,
    display_name text NOT NULL,
    owner_id uuid REFERENCES identities,
    suspended_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    CHECK ((kind = 'agent') = (owner_id IS NOT NULL))
);
CREATE UNIQUE INDEX identities_user_handle ON identities (handle) WHERE kind = 'user';
CREATE UNIQUE INDEX identities_agent_handle ON identities (owner_id, handle)
    WHERE owner_id IS NOT NULL;

INSERT INTO identities (id, kind, handle, display_name)
VALUES ('00000000-0000-7000-8000-000000000001', 'system', 'compass', 'Compass');

CREATE TABLE organization_members (
    user_id uuid REFERENCES identities,
    organization_id uuid REFERENCES organizations,
    role text NOT NULL CHECK (role IN ('owner', 'admin', 'member')),
    PRIMARY KEY (user_id, organization_id)
);

CREATE TABLE memberships (
    user_id uuid REFERENCES identities,
    workspace_id uuid REFERENCES workspaces,
    role text NOT NULL CHECK (role IN ('owner', 'admin', 'member')),
    entered_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (user_id, workspace_id)
);
CREATE INDEX memberships_by_workspace ON memberships (workspace_id);

CREATE TABLE grants (
    agent_id uuid REFERENCES identities,
    workspace_id uuid REFERENCES workspaces,
    level text NOT NULL CHECK (level IN ('read', 'write')),
    granted_by uuid NOT NULL REFERENCES identities,
    entered_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (agent_id, workspace_id)
);

CREATE TABLE keys (
    id uuid PRIMARY KEY,
    identity_id uuid NOT NULL REFERENCES identities,
    -- The person who manages the key: its holder, or the owner of the agent that holds it.
    owner_id uuid NOT NULL REFERENCES identities,
    secret_hash bytea NOT NULL UNIQUE,
    prefix text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    revoked_at timestamptz
);
CREATE INDEX keys_by_identity ON keys (identity_id, id) WHERE identity_id IS NOT NULL;
CREATE INDEX keys_by_owner ON keys (owner_id, id) WHERE owner_id IS NOT NULL;

CREATE TABLE invites (
    code_hash bytea PRIMARY KEY,
    workspace_id uuid NOT NULL REFERENCES workspaces,
    -- The new person whose first key this invite yields.
    user_id uuid REFERENCES identities,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Counts the changes that took access away in a workspace. Routed mail carries the version that
-- it was judged at, which lets an API node tell when it must be judged again.
CREATE TABLE access_versions (
    workspace_id uuid PRIMARY KEY REFERENCES workspaces,
    version bigint NOT NULL DEFAULT 0
);

-- The latest version at which an identity lost a key, a grant or its standing.
CREATE TABLE revocations (
    identity_id uuid REFERENCES identities,
    workspace_id uuid REFERENCES workspaces,
    version bigint NOT NULL,
    PRIMARY KEY (identity_id, workspace_id)
);
CREATE INDEX revocations_by_version ON revocations (workspace_id, version);

CREATE TABLE api_nodes (
    id uuid PRIMARY KEY,
    alive_until timestamptz NOT NULL
);

-- Tenant tables. tenant_id is in every key, and first only where a whole workspace is read.
-- The row-level policy is a filter, so a statement that wants such an index names the tenant.

CREATE FUNCTION current_tenant() RETURNS uuid LANGUAGE sql STABLE PARALLEL SAFE
RETURN nullif(current_setting('compass.tenant_id', true), '')::uuid;

-- An identity's place in one workspace. Its kind, handle and owner never change, so they are
-- repeated here and the walks need no join.
CREATE TABLE accounts (
    tenant_id uuid NOT NULL DEFAULT current_tenant() REFERENCES workspaces,
    id uuid NOT NULL REFERENCES identities,
    kind text NOT NULL,
    handle text NOT NULL,
    owner_id uuid,
    parent_id uuid,
    role text NOT NULL DEFAULT '',
    home_channel_id uuid,
    -- How many agents a user has here. Locking this row makes changes to their tree serial.
    agent_count integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (id, tenant_id),
    FOREIGN KEY (owner_id, tenant_id) REFERENCES accounts,
    FOREIGN KEY (parent_id, tenant_id) REFERENCES accounts,
    CHECK ((kind = 'agent') = (owner_id IS NOT NULL)),
    CHECK (kind = 'agent' OR parent_id IS NULL)
);
CREATE INDEX accounts_by_parent ON accounts (parent_id, tenant_id) INCLUDE (id)
    WHERE parent_id IS NOT NULL;
CREATE INDEX accounts_by_owner ON accounts (owner_id, handle, tenant_id)
    WHERE owner_id IS NOT NULL;
CREATE INDEX accounts_of_users ON accounts (tenant_id, handle) WHERE kind = 'user';
-- When one agent manages nearly all the others, or one user owns them, statistics say that every
-- probe of these columns matches the whole table, and a walk would then read it at each step.
ALTER TABLE accounts
    ALTER parent_id SET (n_distinct = -0.5), ALTER owner_id SET (n_distinct = -0.5);

CREATE TABLE channel_groups (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    name text NOT NULL,
    parent_id uuid,
    owner_id uuid NOT NULL,
    -- A group never changes and is never more open than its parent, so this speaks for its
    -- whole path.
    is_shared boolean NOT NULL,
    PRIMARY KEY (id, tenant_id),
    FOREIGN KEY (parent_id, tenant_id) REFERENCES channel_groups,
    FOREIGN KEY (owner_id, tenant_id) REFERENCES accounts
);
CREATE INDEX channel_groups_by_owner ON channel_groups (owner_id, tenant_id)
    WHERE owner_id IS NOT NULL;
CREATE INDEX channel_groups_shared ON channel_groups (tenant_id) WHERE is_shared;

CREATE TABLE channels (
    tenant_id uuid NOT NULL DEFAULT current_tenant() REFERENCES workspaces,
    id uuid NOT NULL,
    name text NOT NULL,
    purpose text NOT NULL CHECK (purpose IN ('ordinary', 'home', 'coordination', 'dm')),
    group_id uuid,
    anchor_id uuid,
    -- Who sees the channel besides its members: the anchor's owner, with that owner's agents, or
    -- in a shared group the workspace. It follows from the two columns above, and is stored so
    -- that a page of visible channels is an index range.
    audience_id uuid,
    is_tree boolean NOT NULL DEFAULT false,
    -- Set exactly when the post policy is OWNER_ONLY.
    owner_id uuid,
    mandatory boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (id, tenant_id),
    FOREIGN KEY (group_id, tenant_id) REFERENCES channel_groups,
    FOREIGN KEY (anchor_id, tenant_id) REFERENCES accounts,
    FOREIGN KEY (owner_id, tenant_id) REFERENCES accounts,
    CONSTRAINT channels_one_place CHECK (group_id IS NULL OR anchor_id IS NULL),
    CONSTRAINT channels_tree_shape
        CHECK (NOT is_tree OR (anchor_id IS NOT NULL AND owner_id IS NULL AND NOT mandatory))
);
CREATE UNIQUE INDEX channels_anchor_name ON channels (anchor_id, name, tenant_id)
    WHERE anchor_id IS NOT NULL;
CREATE UNIQUE INDEX channels_group_name ON channels (group_id, name, tenant_id)
    WHERE group_id IS NOT NULL;
CREATE INDEX channels_by_name ON channels (name, tenant_id) WHERE name IS NOT NULL;
CREATE INDEX channels_by_audience ON channels (audience_id, id, tenant_id)
    WHERE audience_id IS NOT NULL;
-- For the same reason as on accounts.
ALTER TABLE channels
    ALTER anchor_id SET (n_distinct = -0.5), ALTER audience_id SET (n_distinct = -0.5);

ALTER TABLE accounts ADD FOREIGN KEY (home_channel_id, tenant_id) REFERENCES channels
    DEFERRABLE INITIALLY DEFERRED;

-- The stored members of EXPLICIT channels. A TREE channel has no rows here.
CREATE TABLE channel_members (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    account_id uuid NOT NULL,
    is_agent boolean NOT NULL,
    subscribed boolean NOT NULL DEFAULT false,
    -- The channel's head when it entered this agent's sweep set; null while it is outside.
    owed_after bigint,
    PRIMARY KEY (channel_id, account_id, tenant_id),
    FOREIGN KEY (channel_id, tenant_id) REFERENCES channels,
    FOREIGN KEY (account_id, tenant_id) REFERENCES accounts
);
CREATE INDEX channel_members_by_account ON channel_members (account_id, channel_id, tenant_id)
    WHERE account_id IS NOT NULL;

-- Subscriptions to TREE channels. A row counts only while its account participates.
CREATE TABLE channel_subscriptions (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    account_id uuid NOT NULL,
    subscribed boolean NOT NULL,
    owed_after bigint,
    PRIMARY KEY (channel_id, account_id, tenant_id),
    FOREIGN KEY (channel_id, tenant_id) REFERENCES channels,
    FOREIGN KEY (account_id, tenant_id) REFERENCES accounts
);
CREATE INDEX channel_subscriptions_by_account
    ON channel_subscriptions (account_id, channel_id, tenant_id) WHERE account_id IS NOT NULL;

CREATE TABLE topics (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    channel_id uuid NOT NULL,
    name text NOT NULL,
    -- Case-folded by the application, so that it does not depend on the database's locale.
    folded_name text NOT NULL,
    archived boolean NOT NULL DEFAULT false,
    created_by uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (id, tenant_id),
    FOREIGN KEY (channel_id, tenant_id) REFERENCES channels,
    FOREIGN KEY (created_by, tenant_id) REFERENCES accounts
);
CREATE UNIQUE INDEX topics_by_name ON topics (channel_id, folded_name, tenant_id)
    WHERE channel_id IS NOT NULL;

CREATE TABLE messages (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    -- Orders history. It does not follow commit order, so delivery uses channel_log instead.
    seq bigint GENERATED ALWAYS AS IDENTITY,
    -- No foreign key: checking one would lock the channel's row for every post.
    channel_id uuid NOT NULL,
    topic_id uuid NOT NULL,
    author_id uuid NOT NULL,
    -- A serialised compass.v1.Message that holds the blocks alone.
    body bytea NOT NULL,
    client_request_id text,
    -- Of the request as first posted, to tell a retry from a reused client_request_id.
    request_hash bytea,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (id, tenant_id),
    FOREIGN KEY (topic_id, tenant_id) REFERENCES topics,
    FOREIGN KEY (author_id, tenant_id) REFERENCES accounts
);
CREATE INDEX messages_by_channel ON messages (channel_id, seq, tenant_id)
    WHERE channel_id IS NOT NULL;
CREATE INDEX messages_by_topic ON messages (topic_id, seq, tenant_id) WHERE topic_id IS NOT NULL;
CREATE UNIQUE INDEX messages_by_request ON messages (author_id, client_request_id, tenant_id)
    WHERE client_request_id IS NOT NULL;

-- Delivery state. These tables are written for every message or recipient, so they go without
-- foreign keys; each row is made from rows read in the same statement or transaction.

-- The "to route" mark.
CREATE TABLE unrouted (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    seq bigint NOT NULL,
    message_id uuid NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Set for a message that failed alone and was set aside.
    attempts integer NOT NULL DEFAULT 0,
    retry_at timestamptz,
    PRIMARY KEY (channel_id, seq, tenant_id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- The last position given out. Routing locks this row, and posting never touches it.
CREATE TABLE channel_heads (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    head bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (channel_id, tenant_id)
) WITH (fillfactor = 70);

CREATE TABLE channel_log (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    position bigint NOT NULL,
    message_id uuid NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT now(),
    routed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (channel_id, position, tenant_id),
    UNIQUE (message_id, tenant_id)
);

CREATE TABLE cursors (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    -- The positions that are not owed: before the subscription, the agent's own, or acked.
    settled int8multirange NOT NULL,
    PRIMARY KEY (agent_id, channel_id, tenant_id)
) WITH (fillfactor = 50);

-- Owed steers. An ack deletes the row.
CREATE TABLE steers (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (agent_id, channel_id, position, tenant_id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- How far mail has been offered. Written only for offers that are not acked promptly.
CREATE TABLE offers (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    steers_through bigint NOT NULL,
    delivers_through bigint NOT NULL,
    PRIMARY KEY (agent_id, channel_id, tenant_id)
) WITH (fillfactor = 70);

-- Each agent's latest turn. No index covers a column that changes, so updates stay in place.
CREATE TABLE turns (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    id uuid NOT NULL,
    taken uuid[] NOT NULL,
    began_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    -- Null while the turn is open.
    outcome text CHECK (outcome IN ('done', 'failed', 'lapsed', 'abandoned', 'interrupted')),
    -- Failed turns in a row, and the end of the backoff that they earned.
    failures integer NOT NULL DEFAULT 0,
    retry_at timestamptz,
    PRIMARY KEY (agent_id, tenant_id)
) WITH (fillfactor = 50);

-- Messages of failed turns, which come again one at a time. An ack deletes the row.
CREATE TABLE retries (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (agent_id, channel_id, position, tenant_id)
);

-- Each agent's latest attach.
CREATE TABLE readers (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    -- Grows with each attach. A stream that holds an older one has been displaced.
    epoch bigint NOT NULL DEFAULT 1,
    reader_id text NOT NULL,
    -- The reader's own count of its attaches.
    attempt bigint NOT NULL DEFAULT 0,
    -- Null after a detach.
    node_id uuid,
    -- By channel: the positions that have been out on this stream, unacked, for over a second.
    unacked jsonb NOT NULL DEFAULT '{}',
    PRIMARY KEY (agent_id, tenant_id)
);
CREATE INDEX readers_listening ON readers (agent_id, tenant_id) WHERE node_id IS NOT NULL;

-- The event log. A mutation writes to pending_events; committed rows are then moved to events
-- and numbered, so a reader that follows seq cannot skip a late commit.

CREATE TABLE pending_events (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id bigint GENERATED ALWAYS AS IDENTITY,
    kind text NOT NULL,
    subject_id uuid NOT NULL,
    detail jsonb,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (tenant_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE TABLE event_heads (
    tenant_id uuid PRIMARY KEY DEFAULT current_tenant() REFERENCES workspaces,
    head bigint NOT NULL DEFAULT 0,
    -- The log holds every event after this one.
    pruned_through bigint NOT NULL DEFAULT 0
);

CREATE TABLE events (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    seq bigint NOT NULL,
    kind text NOT NULL,
    subject_id uuid NOT NULL,
    detail jsonb,
    at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, seq)
);
CREATE INDEX events_by_message ON events (subject_id, tenant_id) WHERE kind = 'message_posted';

-- The sweeper's only view across workspaces: ids and counts, never content. Their bodies are
-- bound when they are created, so a caller's search_path cannot redirect them.

CREATE FUNCTION overdue_channels(waited interval, most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT u.tenant_id, u.channel_id FROM unrouted u
    WHERE coalesce(u.retry_at, u.queued_at + waited) <= now()
    GROUP BY u.tenant_id, u.channel_id ORDER BY min(coalesce(u.retry_at, u.queued_at)) LIMIT most;
END;

CREATE FUNCTION lapsed_turns(most integer)
RETURNS TABLE (workspace_id uuid, agent_id uuid, turn_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT t.tenant_id, t.agent_id, t.id FROM turns t
    WHERE t.outcome IS NULL AND t.expires_at <= now() LIMIT most;
END;

CREATE FUNCTION workspaces_with_pending_events() RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT DISTINCT tenant_id FROM pending_events;
END;

CREATE FUNCTION workspaces_with_old_events(age interval) RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT h.tenant_id FROM event_heads h
    WHERE (SELECT at FROM events WHERE tenant_id = h.tenant_id ORDER BY seq LIMIT 1) < now() - age;
END;

CREATE FUNCTION agents_after(last_agent uuid, last_workspace uuid, most integer)
RETURNS TABLE (agent_id uuid, workspace_id uuid) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT a.id, a.tenant_id FROM accounts a
    WHERE (a.id, a.tenant_id) > (last_agent, last_workspace) AND a.kind = 'agent'
    ORDER BY a.id, a.tenant_id LIMIT most;
END;

CREATE FUNCTION listening_agents_after(last_agent uuid, last_workspace uuid, most integer)
RETURNS TABLE (agent_id uuid, workspace_id uuid) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT r.agent_id, r.tenant_id FROM readers r
    WHERE (r.agent_id, r.tenant_id) > (last_agent, last_workspace) AND r.node_id IS NOT NULL
      AND (SELECT alive_until > now() FROM api_nodes WHERE id = r.node_id)
    ORDER BY r.agent_id, r.tenant_id LIMIT most;
END;
