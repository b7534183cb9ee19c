-- name: ReadableMessagesBetween
SELECT m.id
FROM (SELECT id, channel_id FROM messages WHERE id BETWEEN :first::uuid AND :last::uuid OFFSET 0) m,
     LATERAL (SELECT * FROM channels WHERE id = m.channel_id OFFSET 0) c,
     (SELECT id, kind FROM accounts WHERE id = :caller_id::uuid OFFSET 0) me
WHERE {{participates}}
LIMIT 2;

-- name: Routing
SELECT m.id, m.channel_id, m.author_id, m.hops, l.position, mentioned.steered, mentioned.unresolved,
       c.cause_id, coalesce(c.root_id, m.id) AS root_id,
       {{edit_copy_ids}}::text[] AS copy_ids, NOT {{is_listed}} AS is_copy,
       CASE WHEN l.position IS NULL THEN coalesce(
           (SELECT 'streaming' FROM streaming_posts
            WHERE author_id = m.author_id AND message_id = m.id),
           (SELECT CASE WHEN root_id IS NOT NULL THEN 'storm'
                        WHEN over_budget THEN 'over_budget'
                        WHEN limited_by IS NOT NULL THEN 'over_limit' ELSE 'author_paused' END
            FROM paused_posts WHERE tenant_id = m.tenant_id AND message_id = m.id),
           (SELECT reason FROM abandoned_posts WHERE message_id = m.id),
           (SELECT CASE WHEN retry_at IS NOT NULL THEN 'set_aside' END FROM unrouted
            WHERE channel_id = m.channel_id AND seq = m.seq),
           'unrouted'
       ) END AS hold,
       queue.is_queue, CASE WHEN queue.is_queue THEN m.body END AS body,
       j.state AS job_state, coalesce(j.done_by, j.worker_id) AS worker_id
FROM (SELECT * FROM messages WHERE id = :message_id::uuid OFFSET 0) m
CROSS JOIN LATERAL (SELECT is_queue FROM channels WHERE id = m.channel_id OFFSET 0) queue
LEFT JOIN LATERAL (SELECT * FROM jobs WHERE message_id = m.id OFFSET 0) j ON true
LEFT JOIN LATERAL (SELECT position FROM channel_log WHERE message_id = m.id OFFSET 0) l ON true
LEFT JOIN LATERAL (
    SELECT * FROM mentions WHERE channel_id = m.channel_id AND position = l.position OFFSET 0
) mentioned ON true
LEFT JOIN LATERAL (SELECT * FROM causes WHERE message_id = m.id OFFSET 0) c ON true;

-- name: Requester
SELECT requester_id FROM requests WHERE message_id = :id::uuid;

-- name: ResolvedMentions
WITH asked AS MATERIALIZED (
    SELECT id, channel_id, seq FROM messages WHERE id = ANY (:message_ids::uuid[])
),
readable AS MATERIALIZED (
    SELECT c.id
    FROM (SELECT DISTINCT channel_id FROM asked) its, {{me}},
         LATERAL (SELECT * FROM channels WHERE id = its.channel_id OFFSET 0) c
    WHERE {{participates}}
)
SELECT m.id AS message_id,
       (SELECT true FROM unrouted WHERE channel_id = m.channel_id AND seq = latest.seq) AS pending,
       (
           -- The first release kept no names, so they are looked for in the text.
           SELECT coalesce(resolved, ARRAY(
               SELECT name
               FROM (SELECT lower(encode(body, 'escape')) FROM messages WHERE id = m.id OFFSET 0)
                        AS stored (text),
                    (
                        SELECT unnest(ARRAY[
                            handle,
                            (SELECT handle FROM identities WHERE id = a.owner_id) || '/' || handle
                        ])
                        FROM accounts a WHERE id = ANY (steered[:32])
                        UNION SELECT unnest(:group_names::text[])
                        EXCEPT SELECT unnest(unresolved)
                    ) AS possible (name)
               WHERE strpos(stored.text, '@' || name) > 0 ORDER BY name
           ))
           FROM mentions
           WHERE channel_id = m.channel_id
             AND position = (SELECT position FROM channel_log WHERE message_id = latest.id)
       ) AS names
FROM asked m, LATERAL (
    SELECT id, seq FROM messages WHERE id = ANY (m.id || {{edit_copy_ids}}) ORDER BY seq DESC LIMIT 1
) latest
WHERE m.channel_id = ANY (ARRAY(TABLE readable));

-- name: ReceiptOfAgent
SELECT {{receipt_columns}}, (SELECT {{participates}} FROM (SELECT a.id, a.kind) me) AS participates
FROM (SELECT * FROM accounts WHERE id = :agent_id::uuid OFFSET 0) a,
     (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c;

-- name: ReceiptsOfRecipients
WITH RECURSIVE asked_channels (id) AS (SELECT :channel_id::uuid),
{{descent}},
recipients AS (
    SELECT pair.agent_id
    FROM participants p, LATERAL (SELECT p.account_id, p.channel_id) pair (agent_id, channel_id)
    WHERE p.is_agent AND p.account_id > :after::uuid
      AND (p.account_id <> :author_id::uuid OR p.account_id = ANY (:steered::uuid[]))
      AND (p.account_id IN (SELECT unnest(:steered::uuid[]))
           OR p.swept AND NOT :only_named::boolean AND {{owed_after}} < :position::bigint
           OR (SELECT count(*) > 0 FROM group_cursors gc
               WHERE agent_id = p.account_id AND channel_id = p.channel_id
                 AND {{steered_with_group}}))
    ORDER BY pair.agent_id LIMIT :most::bigint
)
SELECT {{receipt_columns}}
FROM recipients, (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c,
     LATERAL (SELECT * FROM accounts WHERE id = recipients.agent_id OFFSET 0) a
ORDER BY a.id;
