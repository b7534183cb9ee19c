-- name: RegisterAgent
WITH agent AS (
    INSERT INTO identities (id, kind, handle, display_name, owner_id, default_workspace_id)
    VALUES (:id::uuid, 'agent', :handle, :display_name, :owner_id::uuid,
            CASE WHEN :granted::boolean THEN current_tenant() END)
    ON CONFLICT DO NOTHING
    RETURNING id, owner_id
),
granted AS (
    INSERT INTO grants (agent_id, workspace_id, level, granted_by)
    SELECT id, current_tenant(), 'write', owner_id FROM agent WHERE :granted::boolean
)
SELECT count(*) FROM agent;

-- name: LockTree
SELECT FROM accounts WHERE id = :owner_id::uuid FOR NO KEY UPDATE;

-- name: CountAgentIn
-- Takes the same lock as LockTree.
UPDATE accounts SET agent_count = agent_count + 1 WHERE id = :owner_id::uuid RETURNING agent_count;

-- name: IsPlaced
SELECT count(*) > 0 FROM accounts WHERE id = :id::uuid AND kind = 'agent';

-- name: HoldIdentity
-- Against being retired from its last workspace while it enters this one.
SELECT id FROM identities WHERE id = :id::uuid AND kind = 'agent' FOR NO KEY UPDATE;

-- name: PlaceAgent
-- One statement, because the owner's other agents wait for it.
WITH account AS (
    INSERT INTO accounts (
        id, kind, handle, owner_id, parent_id, role, home_channel_id,
        paused, paused_by_operator, stays_paused
    )
    SELECT :id::uuid, 'agent', :handle::text, :owner_id::uuid, :parent_id::uuid, :role::text,
           :home_id::uuid,
           up.paused IS TRUE, up.paused_by_operator IS TRUE, up.stays_paused IS TRUE
    FROM (SELECT) nothing
    LEFT JOIN (SELECT * FROM accounts WHERE id = :parent_id::uuid OFFSET 0) up ON true
    -- It was retired here, lived on elsewhere, and now starts afresh.
    ON CONFLICT (id, tenant_id) DO UPDATE
    SET kind = 'agent', owner_id = excluded.owner_id, former_owner_id = NULL,
        home_channel_id = excluded.home_channel_id
),
home AS (INSERT INTO channels (id, name, purpose) VALUES (:home_id::uuid, :handle::text, 'home')),
head AS (INSERT INTO channel_heads (channel_id) VALUES (:home_id::uuid)),
members AS (
    INSERT INTO channel_members (channel_id, account_id, is_agent, subscribed)
    VALUES (:home_id::uuid, :id::uuid, true, true), (:home_id::uuid, :owner_id::uuid, false, false)
)
INSERT INTO pending_events (kind, subject_id)
VALUES ('account_changed', :id::uuid), ('channel_changed', :home_id::uuid);

-- name: Lineage
WITH RECURSIVE asked_accounts (id) AS (SELECT :id::uuid),
{{ascent}}
SELECT ancestor_id FROM ancestry;

-- name: Superiors
WITH RECURSIVE above (id) AS (
    SELECT :id::uuid
    UNION
    SELECT up.id
    FROM above, LATERAL (
        SELECT (SELECT CASE WHEN NOT moved_by_peer THEN parent_id END FROM accounts
                WHERE id = above.id) AS id
        UNION ALL
        SELECT (SELECT CASE WHEN spawned_in = current_tenant() THEN spawner_id END FROM identities
                WHERE id = above.id)
        OFFSET 0
    ) up
    WHERE up.id IS NOT NULL
)
SELECT id FROM above WHERE id <> :id::uuid;

-- name: SubtreeHeight
-- An agent has one parent, so a descent can loop only through the agent that it began at.
WITH RECURSIVE levels (id, depth) AS (
    SELECT :id::uuid, 1
    UNION ALL
    SELECT child.id, l.depth + 1
    FROM levels l, LATERAL (SELECT id FROM accounts WHERE parent_id = l.id OFFSET 0) child
    WHERE child.id <> :id::uuid
)
SELECT max(depth) FROM levels;

-- name: Parent
SELECT parent_id FROM accounts WHERE id = :id::uuid;

-- name: SetParent
UPDATE accounts SET parent_id = :parent_id::uuid, moved_by_peer = :by_peer::boolean
WHERE id = :id::uuid;

-- name: HopBudget
SELECT {{hop_budget}} FROM accounts a WHERE a.id = :id::uuid;

-- name: KeepHopBudget
UPDATE accounts SET hop_budget = :hops::integer WHERE id = :id::uuid;
