-- Groups, DMs and coordination channels.

-- Messages: pins, asks, streaming and search.

CREATE TABLE pins (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    message_id uuid NOT NULL,
    position integer NOT NULL,
    pinned_by uuid NOT NULL,
    pinned_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (channel_id, message_id, tenant_id),
    FOREIGN KEY (channel_id, tenant_id) REFERENCES channels,
    FOREIGN KEY (message_id, tenant_id) REFERENCES messages,
    FOREIGN KEY (pinned_by, tenant_id) REFERENCES accounts
);

CREATE TABLE asks (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    message_id uuid NOT NULL,
    asker_id uuid NOT NULL,
    answered boolean NOT NULL DEFAULT false,
    PRIMARY KEY (id, tenant_id),
    FOREIGN KEY (message_id, tenant_id) REFERENCES messages,
    FOREIGN KEY (asker_id, tenant_id) REFERENCES accounts
);
CREATE INDEX asks_open ON asks (asker_id, tenant_id) WHERE NOT answered;

-- Held back from routing while their authors write them.
CREATE TABLE streaming_posts (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    author_id uuid NOT NULL,
    message_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    seq bigint NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (author_id, message_id, tenant_id)
);

-- Presence and the event stream.

-- Kept true by whatever changes a turn, a reader or an ask, so that each change is one event.
CREATE TABLE presences (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    state text NOT NULL DEFAULT 'offline' CHECK (state IN ('idle', 'working', 'waiting', 'offline')),
    polling_until timestamptz,
    activity text NOT NULL DEFAULT '',
    activity_at timestamptz,
    PRIMARY KEY (agent_id, tenant_id)
) WITH (fillfactor = 50);

-- Tells a sequence number of this log from one of any other.
ALTER TABLE event_heads ADD epoch bigint NOT NULL DEFAULT 1 + floor(random() * (2 ^ 52));

-- Agents whose presence time alone has changed: their node died or came back, or polling stopped.
CREATE FUNCTION outdated_presences(most integer)
RETURNS TABLE (workspace_id uuid, agent_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT p.tenant_id, p.agent_id
    FROM presences p
    LEFT JOIN readers r ON r.agent_id = p.agent_id AND r.tenant_id = p.tenant_id
    LEFT JOIN api_nodes n ON n.id = r.node_id
    WHERE p.state <> 'working'
      AND (p.state = 'offline') = coalesce(greatest(n.alive_until, p.polling_until) > now(), false)
    LIMIT most;
END;

CREATE FUNCTION event_progress(workspace_ids uuid[])
RETURNS TABLE (workspace_id uuid, head bigint, has_pending boolean)
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT h.tenant_id, h.head,
           (SELECT id FROM pending_events WHERE tenant_id = h.tenant_id ORDER BY id DESC LIMIT 1)
               IS NOT NULL
    FROM event_heads h WHERE h.tenant_id = ANY (workspace_ids);
END;
