-- Organizations, members and keys.

-- A service belongs to one workspace. Its account there is of kind 'user', since it sees and is
-- seen as a person is. The account of a person who has left is of kind 'removed'.
ALTER TABLE identities ADD service_of uuid REFERENCES workspaces;
CREATE UNIQUE INDEX identities_service_handle ON identities (service_of, handle)
    WHERE service_of IS NOT NULL;

-- Where an agent had its first grant. Its calls that name no workspace go there or nowhere: falling
-- back on the next would send one organization's work to another.
ALTER TABLE identities ADD default_workspace_id uuid REFERENCES workspaces;

ALTER TABLE keys ADD last_used_at timestamptz;

ALTER TABLE invites
    ADD id uuid NOT NULL,
    ADD prefix text NOT NULL,
    ADD created_by uuid REFERENCES identities,
    ADD expires_at timestamptz;
CREATE INDEX invites_by_workspace ON invites (workspace_id, id) WHERE workspace_id IS NOT NULL;

CREATE INDEX organization_members_by_organization ON organization_members (organization_id, user_id)
    WHERE organization_id IS NOT NULL;

-- Spawning and retiring.

-- A retired agent keeps its rows, for history. It has no owner, which frees its handle and takes
-- it out of the indexes that lists and look-ups read.
ALTER TABLE identities
    DROP CONSTRAINT identities_kind_check,
    ADD CONSTRAINT identities_kind_check
        CHECK (kind IN ('user', 'agent', 'system', 'service', 'retired')),
    ADD former_owner_id uuid REFERENCES identities,
    -- In the workspace where it was spawned, it never has more access than its spawner.
    ADD spawner_id uuid REFERENCES identities,
    ADD spawned_in uuid REFERENCES workspaces,
    ADD CONSTRAINT identities_spawned CHECK (spawner_id IS NULL OR spawned_in IS NOT NULL),
    ALTER spawner_id SET (n_distinct = -0.5);
CREATE INDEX identities_by_spawner ON identities (spawner_id) WHERE spawner_id IS NOT NULL;

-- Set for a spawned agent's key, which is good in that workspace alone.
ALTER TABLE keys ADD workspace_id uuid REFERENCES workspaces;

ALTER TABLE accounts
    ADD former_owner_id uuid,
    -- An agent with no say over it chose its parent, so those above gain no say over it either.
    ADD moved_by_peer boolean NOT NULL DEFAULT false,
    -- The spawn allowance that its owner asked for, if any, and how much an admin approved.
    ADD spawn_requested integer,
    ADD spawn_approved integer NOT NULL DEFAULT 0,
    -- The live agents that answer to it, directly or through their own spawners.
    ADD spawned_count integer NOT NULL DEFAULT 0 CHECK (spawned_count >= 0);
CREATE INDEX accounts_with_allowances ON accounts (tenant_id, id) WHERE spawn_requested IS NOT NULL;
-- So that the sweeper's round of the agents passes no retired one.
CREATE INDEX accounts_of_agents ON accounts (id, tenant_id) WHERE kind = 'agent';

ALTER TABLE channels
    DROP CONSTRAINT channels_purpose_check,
    ADD CONSTRAINT channels_purpose_check
        CHECK (purpose IN ('ordinary', 'home', 'coordination', 'dm', 'retired'));
-- A manager inherits its workers' EXPLICIT channels, which a walk must not have to pass.
CREATE INDEX channels_trees_by_anchor ON channels (anchor_id, tenant_id)
    WHERE anchor_id IS NOT NULL AND is_tree;

-- Repeats that the channel is retired, so that a page of an account's others is an index range.
ALTER TABLE channel_members ADD retired boolean NOT NULL DEFAULT false;
CREATE INDEX channel_members_current ON channel_members (account_id, channel_id, tenant_id)
    WHERE account_id IS NOT NULL AND NOT retired;

CREATE FUNCTION agent_is_placed(agent_id uuid) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER
RETURN EXISTS (SELECT FROM accounts WHERE id = agent_id AND kind = 'agent');

-- Tasks.

CREATE TABLE task_counters (
    tenant_id uuid PRIMARY KEY DEFAULT current_tenant() REFERENCES workspaces,
    last_number integer NOT NULL
);

CREATE TABLE tasks (
    tenant_id uuid NOT NULL DEFAULT current_tenant() REFERENCES workspaces,
    id uuid NOT NULL,
    number integer NOT NULL,
    title text NOT NULL,
    description text NOT NULL,
    status text NOT NULL CHECK (status IN ('todo', 'in_progress', 'blocked', 'done', 'canceled')),
    milestone text NOT NULL,
    owner_label text NOT NULL,
    assignee_id uuid,
    created_by uuid NOT NULL REFERENCES identities,
    comment_count integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (id, tenant_id),
    FOREIGN KEY (assignee_id, tenant_id) REFERENCES accounts
);
CREATE UNIQUE INDEX tasks_by_number ON tasks (tenant_id, number) WHERE number IS NOT NULL;
CREATE INDEX tasks_by_assignee ON tasks (assignee_id, tenant_id) WHERE assignee_id IS NOT NULL;

-- Each task under its status four times: alone, with its assignee, with its milestone, and with
-- both. Any combination of filters is then a range of one index, whatever the planner believes.
CREATE TABLE task_listings (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    listing text COLLATE "C" NOT NULL,
    number integer NOT NULL,
    task_id uuid NOT NULL,
    PRIMARY KEY (tenant_id, listing, number),
    FOREIGN KEY (task_id, tenant_id) REFERENCES tasks
);

CREATE TABLE task_comments (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    task_id uuid NOT NULL,
    ordinal integer NOT NULL,
    author_id uuid NOT NULL REFERENCES identities,
    is_plan boolean NOT NULL,
    body text NOT NULL,
    created_at timestamptz NOT NULL,
    edited_at timestamptz,
    PRIMARY KEY (id, tenant_id),
    FOREIGN KEY (task_id, tenant_id) REFERENCES tasks
);
CREATE UNIQUE INDEX task_comments_in_order ON task_comments (task_id, ordinal, tenant_id)
    WHERE task_id IS NOT NULL;

-- The condition always holds. It keeps the index from statements that look up one agent's grants.
CREATE INDEX grants_as_assignees ON grants (workspace_id, agent_id) WHERE level IN ('read', 'write');

-- Activity.

-- Ids lead with the time, so they order the list too.
CREATE TABLE activity (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    agent_id uuid NOT NULL,
    owner_id uuid NOT NULL,
    operation text NOT NULL,
    -- Null until a result is recorded.
    outcome text CHECK (outcome IN ('succeeded', 'refused', 'failed')),
    status text NOT NULL DEFAULT '',
    count integer NOT NULL DEFAULT 1,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX activity_by_agent ON activity (agent_id, id) WHERE agent_id IS NOT NULL;
CREATE INDEX activity_by_owner ON activity (owner_id, id) WHERE owner_id IS NOT NULL;

CREATE FUNCTION workspaces_with_old_activity(age interval) RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT w.id FROM workspaces w
    WHERE (SELECT at FROM activity WHERE tenant_id = w.id ORDER BY id LIMIT 1) < now() - age;
END;
