SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

ALTER TABLE channels
    ADD is_private boolean NOT NULL DEFAULT false,
    -- It may have rows in `channel_rules`. Otherwise nothing looks there.
    ADD has_rules boolean NOT NULL DEFAULT false,
    ADD is_archived boolean NOT NULL DEFAULT false,
    -- The person who made it, or whose agent did. Earlier channels have none.
    ADD creator_id uuid;

CREATE TABLE channel_rules (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    agent_id uuid NOT NULL,
    -- 'deny' or 'read'. The stricter sorts first.
    level text NOT NULL,
    subtree boolean NOT NULL,
    -- It made the agent a member, which clearing it undoes.
    has_let_in boolean NOT NULL DEFAULT false,
    PRIMARY KEY (tenant_id, channel_id, agent_id)
);
CREATE INDEX channel_rules_by_agent ON channel_rules (agent_id) WHERE agent_id IS NOT NULL;

-- The strictest rule of a channel that binds an account, if any does. An agent's rule also binds those
-- that it spawned, whose keys it holds. It is a function so that no other channel pays for its plan.
CREATE FUNCTION channel_rule(channel uuid, account uuid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH RECURSIVE above (id, holds_its_key) AS (
            SELECT account, true
            UNION
            SELECT up.*
            FROM above, LATERAL (
                SELECT (SELECT parent_id FROM accounts WHERE id = above.id) AS id, false
                UNION ALL
                SELECT (SELECT CASE WHEN spawned_in = current_tenant() THEN spawner_id END
                        FROM identities WHERE id = above.id), above.holds_its_key
                OFFSET 0
            ) up
            WHERE up.id IS NOT NULL
        )
        SELECT min(r.level)
        FROM above, LATERAL (
            SELECT level, subtree FROM channel_rules
            WHERE tenant_id = current_tenant() AND channel_id = channel AND agent_id = above.id OFFSET 0
        ) r
        WHERE r.subtree OR above.holds_its_key
    );
END
$$;
