-- name: WorkspacesToNotify
SELECT * FROM workspaces_with_news();

-- name: NoteLapses
INSERT INTO untold_lapses (agent_id) SELECT unnest(:agent_ids::uuid[]) ON CONFLICT DO NOTHING;

-- name: TakeLapses
-- A row for each manager, or for the owner of roots.
WITH taken AS (
    DELETE FROM untold_lapses
    WHERE tenant_id = current_tenant() AND now() - :gather::interval >= (
        SELECT min(at) FROM untold_lapses WHERE tenant_id = current_tenant()
    )
    RETURNING agent_id
)
SELECT told.id, told.handle, told.home_channel_id, lapsed.agent_handles
FROM (
    SELECT coalesce(a.parent_id, a.owner_id) AS told_id,
           array_agg(a.handle ORDER BY a.handle) AS agent_handles
    FROM taken, LATERAL (SELECT * FROM accounts WHERE id = taken.agent_id OFFSET 0) a
    GROUP BY 1
) lapsed,
LATERAL (SELECT * FROM accounts WHERE id = lapsed.told_id OFFSET 0) told;

-- name: TakeLoops
-- An owner who has been told of a loop in a channel is not told again while it stays paused.
WITH taken AS (
    UPDATE paused_posts SET told = true
    WHERE tenant_id = current_tenant() AND over_budget AND NOT told
    RETURNING *
),
untold AS (
    SELECT owner_id, channel_id, root_id, min(message_id::text) AS message_id,
           array_agg(DISTINCT author_id) AS author_ids
    FROM taken t
    WHERE (
        SELECT true FROM paused_posts
        WHERE channel_id = t.channel_id AND owner_id = t.owner_id AND told LIMIT 1
    ) IS NULL
    GROUP BY owner_id, channel_id, root_id
)
SELECT u.owner_id, (SELECT handle FROM identities WHERE id = u.owner_id) AS owner_handle,
       bool_or(u.root_id IS NOT NULL) AS is_storm, min(u.message_id) AS message_id,
       array_agg(DISTINCT a.handle) AS author_handles,
       array_agg(DISTINCT (SELECT name FROM channels WHERE id = u.channel_id)) AS channel_names
FROM untold u,
     -- A storm's first held posts may all be one agent's.
     unnest(u.author_ids || ARRAY(
         SELECT DISTINCT author_id FROM causes WHERE root_id = u.root_id
     )) AS named (id),
     LATERAL (
         SELECT handle FROM accounts
         WHERE id = named.id AND coalesce(owner_id, former_owner_id) = u.owner_id OFFSET 0
     ) a
GROUP BY u.owner_id;
