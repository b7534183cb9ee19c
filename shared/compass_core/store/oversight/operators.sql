-- name: WorkspaceId
SELECT id FROM workspaces WHERE slug = :slug::text;

-- name: FirstWorkspaces
SELECT id, slug FROM workspaces WHERE slug > '' ORDER BY slug LIMIT 2;

-- name: WorkspaceSlug
SELECT slug FROM workspaces WHERE id = current_tenant();

-- name: AccountNames
SELECT a.id, concat_ws('/', (
           SELECT handle FROM identities WHERE id = coalesce(a.owner_id, a.former_owner_id)
       ), a.handle) AS name,
       CASE WHEN a.kind = 'user' THEN (SELECT kind FROM identities WHERE id = a.id)
            ELSE a.kind END AS kind,
       a.paused, a.paused_by_operator
FROM accounts a WHERE a.id = ANY (:ids::uuid[]);

-- name: ChannelNames
SELECT c.id, c.name, c.purpose, c.anchor_id, c.dm_low_id, c.dm_high_id,
       (SELECT {{group_path}} FROM (SELECT * FROM channel_groups WHERE id = c.group_id OFFSET 0) g)
           AS group_path
FROM channels c WHERE c.id = ANY (:ids::uuid[]);

-- name: AccountsCalled
WITH people AS MATERIALIZED (
    SELECT id, handle FROM accounts WHERE tenant_id = current_tenant() AND kind = 'user'
)
SELECT id FROM people WHERE :owner::text = '' AND handle = :name::text
UNION ALL
SELECT agent.id
FROM people,
     LATERAL (SELECT id FROM accounts WHERE owner_id = people.id AND handle = :name::text OFFSET 0) agent
WHERE :owner::text IN ('', people.handle);

-- name: PausedByOperator
SELECT * FROM accounts_paused_by_operator(:most::integer);

-- name: PausedByOperatorHere
SELECT id FROM accounts WHERE tenant_id = current_tenant() AND paused_by_operator;

-- name: LockOwner
SELECT FROM accounts WHERE id = (SELECT coalesce(owner_id, id) FROM accounts WHERE id = :id::uuid)
FOR NO KEY UPDATE;

-- name: SetPausedByOperator
-- A person's subtree is all their agents.
WITH RECURSIVE roots (id) AS (
    SELECT :id::uuid WHERE :subtree::boolean
    UNION ALL
    SELECT id FROM accounts WHERE owner_id = :id::uuid AND :subtree::boolean
),
{{below_roots}},
chosen AS MATERIALIZED (
    SELECT a.id
    FROM (SELECT id FROM below UNION SELECT :id::uuid) named,
         LATERAL (SELECT id, paused_by_operator FROM accounts WHERE id = named.id OFFSET 0) a
    WHERE a.paused_by_operator <> :paused::boolean
)
UPDATE accounts
SET paused_by_operator = :paused::boolean, paused = :paused::boolean OR stays_paused,
    stays_paused = :paused::boolean AND paused
WHERE id = ANY (ARRAY(SELECT id FROM chosen))
RETURNING id, paused;

-- name: SetAsideMessages
SELECT * FROM set_aside_messages(:most::integer);

-- name: RetryNow
UPDATE unrouted SET retry_at = now()
WHERE channel_id = :channel_id::uuid AND seq = ANY (:seqs::bigint[]) AND attempts > 0;
