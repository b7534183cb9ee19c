SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- The release before knows nothing of group cursors or of `retries.owed_as`. Neither is written
-- while one of its API nodes serves, and those are the last to go in a rolling upgrade.
ALTER TABLE api_nodes ADD revision text NOT NULL DEFAULT '0006';

CREATE FUNCTION has_nodes_before_0007() RETURNS boolean LANGUAGE sql STABLE SET enable_seqscan = on
RETURN EXISTS (SELECT FROM api_nodes WHERE revision < '0007' AND alive_until > now());

-- Steers to a large group. Its id is the channel's for all its agents, or a manager's for its reports.

-- The positions that steer a group, in a row for each span of 1,024.
CREATE TABLE group_steers (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    group_id uuid NOT NULL,
    span bigint NOT NULL,
    positions int8multirange NOT NULL,
    PRIMARY KEY (channel_id, group_id, span, tenant_id)
) WITH (fillfactor = 70);

-- Made when an agent is first steered with the group, and changed only by its acks and its moves.
CREATE TABLE group_cursors (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    group_id uuid NOT NULL,
    -- The positions at which it was in the group. They have no end while it still is.
    member_at int8multirange NOT NULL,
    settled int8multirange NOT NULL,
    PRIMARY KEY (agent_id, channel_id, group_id, tenant_id)
) WITH (fillfactor = 50);
CREATE INDEX group_cursors_by_group ON group_cursors (group_id, channel_id)
    WHERE group_id IS NOT NULL;

-- Readers.

ALTER TABLE readers
    -- What its node keeps back because of the agent or its stream: 'delivers' or 'all'.
    ADD held_back text,
    -- The oldest mail that it should have been handed long ago, and since when that has been so.
    ADD stalled_on text,
    ADD stalled_since timestamptz;
-- squawk-ignore require-concurrent-index-creation
CREATE INDEX IF NOT EXISTS readers_stalled ON readers (tenant_id) WHERE stalled_on IS NOT NULL;

-- Readers that a node has yet to let go. Redis tells it sooner, but may not tell it at all.
CREATE TABLE displacements (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    node_id uuid NOT NULL,
    agent_id uuid NOT NULL,
    epoch bigint NOT NULL,
    PRIMARY KEY (node_id, agent_id, epoch, tenant_id)
);

-- A trigger, since only that sees the row which an upsert really replaces.
CREATE FUNCTION note_displacement() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO displacements (tenant_id, node_id, agent_id, epoch)
    VALUES (OLD.tenant_id, OLD.node_id, OLD.agent_id, OLD.epoch) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER note_displacement AFTER UPDATE OF epoch ON readers
FOR EACH ROW WHEN (OLD.node_id <> NEW.node_id) EXECUTE FUNCTION note_displacement();

CREATE FUNCTION take_displacements(node uuid)
RETURNS TABLE (workspace_id uuid, agent_id uuid, epoch bigint) LANGUAGE sql SECURITY DEFINER
BEGIN ATOMIC
    DELETE FROM displacements d WHERE d.node_id = node RETURNING d.tenant_id, d.agent_id, d.epoch;
END;

-- Parked messages.

-- 'steer' or 'deliver', once this row alone says that the message is owed. The sweeper settles
-- what is parked everywhere else, so that it leaves no hole in a cursor.
ALTER TABLE retries ADD owed_as text;
-- squawk-ignore require-concurrent-index-creation
CREATE INDEX IF NOT EXISTS retries_newly_parked ON retries (tenant_id)
    WHERE parked_at IS NOT NULL AND owed_as IS NULL;
-- squawk-ignore require-concurrent-index-creation
CREATE INDEX IF NOT EXISTS retries_released ON retries (agent_id, channel_id)
    WHERE parked_at IS NULL AND owed_as IS NOT NULL;

CREATE FUNCTION workspaces_with_new_parked() RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT DISTINCT tenant_id FROM retries
    WHERE parked_at IS NOT NULL AND owed_as IS NULL AND NOT (SELECT has_nodes_before_0007());
END;

-- For the schema's owner, on going back: says what is owed as the release before reads it.
CREATE PROCEDURE prepare_to_go_back_to_0006() LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO steers (tenant_id, agent_id, channel_id, position)
    SELECT gc.tenant_id, gc.agent_id, gc.channel_id, generate_series(lower(run), upper(run) - 1)
    FROM group_cursors gc JOIN group_steers g USING (tenant_id, channel_id, group_id),
         unnest(g.positions * gc.member_at - gc.settled) AS run
    UNION
    SELECT tenant_id, agent_id, channel_id, position FROM retries
    WHERE owed_as = 'steer' AND NOT discarded
    ON CONFLICT DO NOTHING;

    UPDATE group_cursors gc SET settled = int8multirange(int8range(0, h.head + 1))
    FROM channel_heads h WHERE (h.tenant_id, h.channel_id) = (gc.tenant_id, gc.channel_id);

    UPDATE cursors c SET settled = c.settled - parked.positions
    FROM (
        SELECT tenant_id, agent_id, channel_id, range_agg(int8range(position, position + 1))
        FROM retries WHERE owed_as IS NOT NULL AND NOT discarded GROUP BY 1, 2, 3
    ) parked (tenant_id, agent_id, channel_id, positions)
    WHERE (c.tenant_id, c.agent_id, c.channel_id) = (parked.tenant_id, parked.agent_id, parked.channel_id);

    UPDATE retries SET owed_as = NULL WHERE owed_as IS NOT NULL;
END;
REVOKE ALL ON PROCEDURE prepare_to_go_back_to_0006 FROM PUBLIC;

-- Presence events that later ones have overtaken.

ALTER TABLE presences ADD changed_at timestamptz;
ALTER TABLE event_heads ADD compacted_through bigint NOT NULL DEFAULT 0;

CREATE FUNCTION workspaces_with_aged_events(age interval) RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT h.tenant_id FROM event_heads h
    WHERE h.compacted_through < h.head AND now() - age > (
        SELECT at FROM events WHERE tenant_id = h.tenant_id AND seq > h.compacted_through
        ORDER BY seq LIMIT 1
    );
END;

-- How long work has stood still, in one workspace or with null in all.
CREATE FUNCTION stalled_seconds(workspace uuid)
RETURNS TABLE (hand_over float8, leases float8, events float8)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT greatest(0, extract(epoch FROM now() - (
               SELECT min(r.stalled_since) FROM readers r
               WHERE r.stalled_on IS NOT NULL AND coalesce(r.tenant_id = workspace, true)
                 AND (SELECT alive_until > now() FROM api_nodes WHERE id = r.node_id)
           ))),
           greatest(0, extract(epoch FROM now() - (
               SELECT min(t.expires_at) FROM turns t
               WHERE t.outcome IS NULL AND coalesce(t.tenant_id = workspace, true)
           ))),
           greatest(0, extract(epoch FROM now() - (
               SELECT min((SELECT at FROM pending_events WHERE tenant_id = h.tenant_id ORDER BY id LIMIT 1))
               FROM event_heads h WHERE coalesce(h.tenant_id = workspace, true)
           )));
END;

-- Workspaces take turns in what the sweeper finds, so that one's stuck work cannot fill a page.

CREATE OR REPLACE FUNCTION overdue_channels(waited interval, most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT due.tenant_id, due.channel_id
    FROM (
        SELECT u.tenant_id, u.channel_id, min(coalesce(u.retry_at, u.queued_at)) AS since
        FROM unrouted u WHERE coalesce(u.retry_at, u.queued_at + waited) <= now()
        GROUP BY u.tenant_id, u.channel_id
    ) due
    ORDER BY row_number() OVER (PARTITION BY due.tenant_id ORDER BY due.since), due.since LIMIT most;
END;

CREATE OR REPLACE FUNCTION lapsed_turns(most integer)
RETURNS TABLE (workspace_id uuid, agent_id uuid, turn_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT t.tenant_id, t.agent_id, t.id FROM turns t
    WHERE t.outcome IS NULL AND t.expires_at <= now()
    ORDER BY row_number() OVER (PARTITION BY t.tenant_id ORDER BY t.expires_at) LIMIT most;
END;

CREATE OR REPLACE FUNCTION authors_of_idle_posts(idle interval, most integer)
RETURNS TABLE (workspace_id uuid, author_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT s.tenant_id, s.author_id FROM streaming_posts s WHERE s.updated_at <= now() - idle
    GROUP BY s.tenant_id, s.author_id
    ORDER BY row_number() OVER (PARTITION BY s.tenant_id) LIMIT most;
END;

CREATE OR REPLACE FUNCTION channels_due_for_retention(age interval, most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT due.tenant_id, due.channel_id
    FROM (
        SELECT tenant_id, channel_id, fresh_since + age AS since FROM channel_retention
        WHERE fresh_since < now() - age
        UNION ALL
        SELECT tenant_id, channel_id, review_at FROM channel_retention WHERE review_at <= now()
    ) due
    GROUP BY due.tenant_id, due.channel_id
    ORDER BY row_number() OVER (PARTITION BY due.tenant_id ORDER BY min(due.since)), min(due.since)
    LIMIT most;
END;

CREATE OR REPLACE FUNCTION long_held_posts(age interval, most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid, message_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT held.tenant_id, held.channel_id, held.message_id
    FROM (
        SELECT tenant_id, channel_id, message_id FROM paused_posts WHERE paused_at < now() - age
        UNION ALL
        SELECT tenant_id, channel_id, message_id FROM unrouted
        WHERE retry_at IS NOT NULL AND queued_at < now() - age
    ) held
    WHERE (SELECT true FROM pins WHERE message_id = held.message_id LIMIT 1) IS NULL
    ORDER BY row_number() OVER (PARTITION BY held.tenant_id) LIMIT most;
END;

CREATE OR REPLACE FUNCTION outdated_presences(most integer)
RETURNS TABLE (workspace_id uuid, agent_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT p.tenant_id, p.agent_id
    FROM presences p
    LEFT JOIN readers r ON r.agent_id = p.agent_id AND r.tenant_id = p.tenant_id
    LEFT JOIN api_nodes n ON n.id = r.node_id
    WHERE p.state <> 'working'
      AND (p.state = 'offline') = coalesce(greatest(n.alive_until, p.polling_until) > now(), false)
    ORDER BY row_number() OVER (PARTITION BY p.tenant_id) LIMIT most;
END;
