-- Groups, DMs and coordination channels.

-- A name is unique among an owner's sibling groups, and among shared siblings.
DROP INDEX channel_groups_by_owner, channel_groups_shared;
CREATE UNIQUE INDEX channel_groups_by_owner ON channel_groups (owner_id, name, parent_id, tenant_id)
    NULLS NOT DISTINCT WHERE owner_id IS NOT NULL;
CREATE UNIQUE INDEX channel_groups_shared ON channel_groups (tenant_id, name, parent_id)
    NULLS NOT DISTINCT WHERE is_shared;

ALTER TABLE channels
    ADD dm_low_id uuid,
    ADD dm_high_id uuid,
    ADD CONSTRAINT channels_dm_pair
        CHECK ((purpose = 'dm') = coalesce(dm_low_id < dm_high_id, false));
CREATE UNIQUE INDEX channels_dm_of_pair ON channels (dm_low_id, dm_high_id, tenant_id)
    WHERE dm_low_id IS NOT NULL;
CREATE UNIQUE INDEX channels_of_managers ON channels (owner_id, tenant_id)
    WHERE purpose = 'coordination';

-- Only the first OpenAgentWorkspace of an agent is an event.
ALTER TABLE accounts ADD pane_opened boolean NOT NULL DEFAULT false;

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
CREATE INDEX asks_open_in_order ON asks (tenant_id, message_id)
    WHERE NOT answered AND message_id IS NOT NULL;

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

CREATE FUNCTION authors_of_idle_posts(idle interval, most integer)
RETURNS TABLE (workspace_id uuid, author_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT DISTINCT s.tenant_id, s.author_id FROM streaming_posts s
    WHERE s.updated_at <= now() - idle LIMIT most;
END;

-- Where a merged topic went, so that a reply to a message read before the merge still lands.
CREATE TABLE merged_topics (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    into_id uuid NOT NULL,
    PRIMARY KEY (id, tenant_id)
);
CREATE INDEX merged_topics_by_survivor ON merged_topics (into_id, tenant_id)
    WHERE into_id IS NOT NULL;

ALTER TABLE messages ADD words tsvector NOT NULL DEFAULT '';
-- A post only appends to the pending list. It is short because every search reads all of it, and
-- the post that fills it pays for moving it into the index.
CREATE INDEX messages_by_word ON messages USING gin (words, (ARRAY[tenant_id, channel_id]))
    WITH (gin_pending_list_limit = 256);

-- Row-level security bars `@@` as an index condition, so this confines itself to the workspace.
CREATE FUNCTION matching_messages(query tsquery, channel_ids uuid[], most integer)
RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
SET enable_bitmapscan = on SET enable_indexscan = off SET enable_seqscan = off
BEGIN ATOMIC
    SELECT m.id
    FROM (
        SELECT id, tenant_id, channel_id FROM messages
        WHERE words @@ query
          -- The index tries every key on each match, so many channels are better left to the filter.
          AND ARRAY[tenant_id, channel_id] && CASE
              WHEN cardinality(channel_ids) <= 64 THEN channel_ids ELSE ARRAY[current_tenant()]
          END
        OFFSET 0
    ) m
    WHERE m.tenant_id = current_tenant() AND (m.channel_id IN (SELECT unnest(channel_ids))) IS TRUE
    LIMIT most;
END;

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
