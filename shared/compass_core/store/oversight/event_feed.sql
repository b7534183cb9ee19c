-- name: LogHead
SELECT epoch, head FROM event_heads WHERE tenant_id = current_tenant();

-- name: EventProgress
SELECT * FROM event_progress(:workspace_ids::uuid[]);

-- name: JudgeEvents
-- A kind that this release does not know is seen by nobody.
SELECT e.seq, e.kind, e.subject_id, e.detail,
       (extract(epoch FROM e.at) * 1000)::bigint AS at_unix_ms,
       m.body_bytes, judged.sees,
       e.kind = 'channel_changed' AND NOT judged.sees AND (
           e.detail -> 'removed_account_ids' ? me.id::text
           OR e.detail ->> 'hidden_from' IN (coalesce(me.owner_id, me.id)::text, me.tenant_id::text)
           OR coalesce(me.owner_id, me.id)
               = (SELECT coalesce(owner_id, former_owner_id) FROM accounts WHERE id = (
                   SELECT (e.detail ->> 'old_anchor_id')::uuid
               ))
       ) AS lost_sight
FROM {{me}}
CROSS JOIN (
    -- A topic that has been merged away since is spoken for by the one that it is now part of.
    SELECT seq, kind, detail, at, coalesce(
        (SELECT into_id FROM merged_topics WHERE id = subject_id AND kind = 'topic_upserted'),
        subject_id
    ) AS subject_id
    FROM events WHERE tenant_id = current_tenant() AND seq > :after::bigint
    ORDER BY seq LIMIT :most::bigint
) e
LEFT JOIN LATERAL (
    SELECT channel_id, octet_length(body) AS body_bytes FROM messages
    WHERE id = e.subject_id AND e.kind IN ('message_posted', 'message_updated') OFFSET 0
) m ON true
CROSS JOIN LATERAL (
    SELECT CASE e.kind
        WHEN 'topic_upserted' THEN (SELECT channel_id FROM topics WHERE id = e.subject_id)
        WHEN 'agent_workspace_changed'
            THEN (SELECT home_channel_id FROM accounts WHERE id = e.subject_id)
        ELSE m.channel_id
    END AS channel_id OFFSET 0
) inside
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN e.kind IN ('account_changed', 'agent_presence_changed') THEN (
            SELECT {{sees_account}} FROM (SELECT * FROM accounts WHERE id = e.subject_id OFFSET 0) a
        )
        WHEN e.kind = 'task_changed' THEN true
        WHEN e.kind = 'channel_group_changed' THEN (
            SELECT {{sees_group}}
            FROM (SELECT * FROM channel_groups WHERE id = e.subject_id OFFSET 0) g
        )
        WHEN e.kind = 'channel_changed' THEN (
            SELECT {{sees_channel}} FROM (SELECT * FROM channels WHERE id = e.subject_id OFFSET 0) c
        )
        ELSE (
            SELECT {{participates}}
            FROM (SELECT * FROM channels WHERE id = inside.channel_id OFFSET 0) c
        )
    END AS sees OFFSET 0
) judged
ORDER BY e.seq;

-- name: AccountsById
SELECT {{account_columns}} FROM accounts a WHERE a.id = ANY (:ids::uuid[]);

-- name: GroupsById
SELECT * FROM channel_groups WHERE id = ANY (:ids::uuid[]);

-- name: MessagesById
SELECT {{message_columns}} FROM messages m WHERE m.id = ANY (:ids::uuid[]);

-- name: TopicsById
SELECT * FROM topics WHERE id = ANY (:ids::uuid[]);

-- name: LeftTree
WITH RECURSIVE roots (id) AS (
    SELECT :root_id::uuid FROM channels WHERE id = :channel_id::uuid AND is_tree
),
{{below_roots}}
SELECT me.id
FROM (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c,
     below,
     LATERAL (SELECT * FROM accounts WHERE id = below.id OFFSET 0) me
WHERE NOT {{participates}}
LIMIT 5000;
