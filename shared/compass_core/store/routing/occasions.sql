-- name: NotePosts
WITH listening AS MATERIALIZED (
    SELECT n.id, n.kinds, n.user_id, me.handle, me.id IN (c.dm_low_id, c.dm_high_id) AS is_peer
    FROM (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c,
         (SELECT * FROM notifiers WHERE tenant_id = current_tenant() OFFSET 0) n,
         LATERAL (SELECT * FROM accounts WHERE id = n.user_id OFFSET 0) me
    WHERE me.kind = 'user' AND {{participates}}
)
INSERT INTO notifications (notifier_id, message_id, kind)
SELECT n.id, post.id, its.kind
FROM listening n,
     json_to_recordset(:posts::json) AS post (id uuid, author_id uuid, asks boolean, mentions text[], is_direct boolean),
     LATERAL (SELECT CASE
         WHEN post.asks AND 'ask' = ANY (n.kinds) THEN 'ask'
         WHEN post.is_direct AND n.is_peer OR post.mentions && ARRAY[n.handle, 'users'] THEN 'mention'
     END) its (kind)
WHERE its.kind = ANY (n.kinds) AND post.author_id <> n.user_id
ON CONFLICT DO NOTHING;

-- name: NoteNotice
INSERT INTO notifications (notifier_id, message_id, kind)
SELECT id, :message_id::uuid, :kind::text FROM notifiers
WHERE tenant_id = current_tenant() AND user_id = :user_id::uuid AND :kind::text = ANY (kinds);
