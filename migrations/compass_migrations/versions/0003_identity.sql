-- Organizations, members and keys.

-- Spawning and retiring.

-- Tasks.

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
