SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- Each agent's latest.
CREATE TABLE cancellations (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    agent_id uuid NOT NULL,
    -- The access version that it made.
    serial bigint NOT NULL,
    -- What becomes of the turn's messages: 'park', 'discard' or 'keep'.
    fate text NOT NULL,
    by_handle text NOT NULL,
    -- The last turn that any of them found on record, and whether the latest did.
    turn_id uuid,
    found_turn boolean NOT NULL,
    PRIMARY KEY (agent_id, tenant_id)
);

LOCK TABLE turns, retries, presences;
ALTER TABLE retries ADD cancelled boolean NOT NULL DEFAULT false;
ALTER TABLE turns ADD on_stream boolean NOT NULL DEFAULT false;
-- It is 'working', and its stream has gone. The release before knows no state for that.
ALTER TABLE presences ADD is_cut_off boolean NOT NULL DEFAULT false;

-- A turn that has ended did so at its `expires_at`.
CREATE OR REPLACE FUNCTION outdated_presences(most integer)
RETURNS TABLE (workspace_id uuid, agent_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT tenant_id, agent_id
    FROM presences p
    FULL JOIN turns t USING (agent_id, tenant_id)
    LEFT JOIN readers r USING (agent_id, tenant_id)
    LEFT JOIN api_nodes n ON n.id = r.node_id,
    LATERAL (SELECT coalesce(greatest(n.alive_until, p.polling_until) > now(), false)) its (is_connected)
    WHERE CASE
        WHEN t.id IS NOT NULL AND t.outcome IS NULL
            THEN (p.state, p.is_cut_off) IS DISTINCT FROM ('working', t.on_stream AND NOT is_connected)
                 AND t.began_at < now() - interval '1 second'
        WHEN p.state = 'working'
            THEN (t.expires_at BETWEEN now() - interval '1 second' AND now()) IS NOT TRUE
        ELSE (p.state = 'offline') = is_connected
    END
    ORDER BY row_number() OVER (PARTITION BY tenant_id) LIMIT most;
END;
