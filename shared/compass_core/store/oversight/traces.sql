-- name: Effects
-- Breadth first. What the copy of an edit caused counts for the message itself.
WITH RECURSIVE tree (id, parent_id, began_at) AS (
    SELECT :id::uuid, NULL::uuid, NULL::timestamptz
    UNION
    SELECT effect.message_id, m.id, effect.turn_began_at
    FROM tree m, unnest(m.id || {{edit_copy_ids}}) AS sent (id), LATERAL (
        SELECT * FROM causes WHERE cause_id = sent.id AND named_id IS NULL
        UNION ALL
        SELECT * FROM causes WHERE named_id = sent.id AND root_id IS NOT NULL
        LIMIT :most::integer
    ) effect
    WHERE (SELECT {{is_listed}} FROM (SELECT effect.message_id) m (id))
)
SELECT found.id, found.parent_id, (extract(epoch FROM found.began_at) * 1000)::float8 AS began_at_ms,
       (SELECT {{participates}} FROM {{me}}, channels c
        WHERE c.id = (SELECT channel_id FROM messages WHERE id = found.id)) AS is_readable
FROM (SELECT * FROM tree LIMIT :most::integer) found;

-- name: Spenders
-- The row with no message is the sum.
SELECT *, (SELECT {{agent_name}} FROM accounts a WHERE id = agent_id) AS name
FROM (
    SELECT message_id, agent_id, {{usage_sums}}
    FROM unnest(:ids::uuid[]) AS shown (id),
         LATERAL (SELECT * FROM usage_reports WHERE message_id = shown.id OFFSET 0) r
    WHERE {{may_see_usage}}
    GROUP BY GROUPING SETS ((message_id, agent_id), ())
    ORDER BY message_id NULLS FIRST, agent_id LIMIT :most::integer
) sums;
