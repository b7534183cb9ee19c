SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- A turn that has ended did so at its `expires_at`.
CREATE OR REPLACE FUNCTION outdated_presences(most integer)
RETURNS TABLE (workspace_id uuid, agent_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT tenant_id, agent_id
    FROM presences p
    FULL JOIN turns t USING (agent_id, tenant_id)
    LEFT JOIN readers r USING (agent_id, tenant_id)
    LEFT JOIN api_nodes n ON n.id = r.node_id
    WHERE CASE
        WHEN t.id IS NOT NULL AND t.outcome IS NULL
            THEN p.state IS DISTINCT FROM 'working' AND t.began_at < now() - interval '1 second'
        WHEN p.state = 'working'
            THEN (t.expires_at BETWEEN now() - interval '1 second' AND now()) IS NOT TRUE
        ELSE (p.state = 'offline') = coalesce(greatest(n.alive_until, p.polling_until) > now(), false)
    END
    ORDER BY row_number() OVER (PARTITION BY tenant_id) LIMIT most;
END;
