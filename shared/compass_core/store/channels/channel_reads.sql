-- name: LoadChannels
WITH RECURSIVE asked_channels (id) AS (SELECT unnest(:ids::uuid[])),
{{descent}},
lists AS (
    -- The caller sorts first, so the cap never cuts it off.
    SELECT channel_id, count(account_id) AS member_count,
           array_agg(account_id ORDER BY account_id <> :caller_id::uuid, account_id)
               FILTER (WHERE account_id IS NOT NULL) AS members,
           array_agg(account_id ORDER BY account_id <> :caller_id::uuid, account_id)
               FILTER (WHERE subscribed) AS subscribers
    FROM (
        SELECT channel_id, account_id, subscribed FROM participants
        UNION ALL
        -- Keeps a channel that everyone has left.
        SELECT id, NULL, false FROM asked_channels
    ) listed
    GROUP BY channel_id
)
SELECT c.id, c.name, c.purpose, c.is_queue, c.is_archived, c.is_private, c.has_rules,
       c.group_id, c.anchor_id, c.is_tree, c.owner_id, c.mandatory, l.member_count,
       l.members[1 : :most_listed::integer] AS member_ids,
       l.subscribers[1 : :most_listed::integer] AS subscriber_ids,
       (SELECT json_agg(json_build_object(
                   'message_id', message_id, 'position', position,
                   'pinned_at_unix_ms', (extract(epoch FROM pinned_at) * 1000)::bigint,
                   'pinned_by_account_id', pinned_by
               ) ORDER BY position)
        FROM pins WHERE channel_id = c.id) AS pinned_entries
FROM lists l, LATERAL (SELECT * FROM channels WHERE id = l.channel_id OFFSET 0) c
ORDER BY c.id;

-- name: VisibleChannels
-- A span includes its lower end, which was on the previous page, so it takes one id more.
SELECT DISTINCT visible.id
FROM {{me}},
     (SELECT :after::uuid AS low, 'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid AS high,
             :most::bigint + 1 AS most, :retired_too::boolean AS retired_too,
             :archived_too::boolean AS archived_too) span,
     LATERAL ({{visible_channels}}) visible
WHERE visible.id <> span.low
ORDER BY visible.id LIMIT :most::bigint;
