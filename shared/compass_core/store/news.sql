-- name: WorkspacesWithNews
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
)
SELECT t.owner_id, (SELECT handle FROM identities WHERE id = t.owner_id) AS owner_handle,
       min(t.message_id::text) AS message_id,
       array_agg(DISTINCT (SELECT handle FROM identities WHERE id = t.author_id)) AS author_handles
FROM taken t
WHERE (
    SELECT true FROM paused_posts
    WHERE channel_id = t.channel_id AND owner_id = t.owner_id AND told LIMIT 1
) IS NULL
GROUP BY t.owner_id;
