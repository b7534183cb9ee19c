-- name: RecordUsage
INSERT INTO usage_reports (
    id, agent_id, request_id, owner_id, lineage, message_id, model, input_tokens, output_tokens, cost_usd
)
SELECT :id::uuid, me.id, :request_id::text, me.owner_id, :lineage::uuid[],
       coalesce(
           (SELECT m.id FROM messages m
            WHERE m.id = :message_id::uuid AND (SELECT {{participates}} FROM channels c WHERE id = m.channel_id)),
           (SELECT taken[1] FROM turns WHERE agent_id = me.id AND outcome IS NULL)
       ),
       :model::text, :input_tokens::bigint, :output_tokens::bigint, :cost_usd::numeric
FROM {{me}}
ON CONFLICT DO NOTHING;

-- name: UsageSums
WITH r AS MATERIALIZED (
    SELECT agent_id, lineage, model, input_tokens, output_tokens, cost_usd FROM usage_reports
    WHERE tenant_id = current_tenant() AND id >= :first_id::uuid AND {{may_see_usage}}
),
-- An ancestor of the root would show with only a part of its subtree.
above AS MATERIALIZED (
    WITH RECURSIVE chain (id) AS (
        SELECT (SELECT parent_id FROM accounts WHERE id = root.id) FROM unnest(:root_ids::uuid[]) AS root (id)
        UNION
        SELECT (SELECT parent_id FROM accounts WHERE id = chain.id) FROM chain WHERE id IS NOT NULL
    )
    SELECT id FROM chain WHERE id IS NOT NULL
),
subtrees AS MATERIALIZED (
    SELECT top.id, {{usage_sums}} FROM r, unnest(lineage) AS top (id)
    WHERE top.id NOT IN (TABLE above) OR top.id = r.agent_id
    GROUP BY top.id ORDER BY 5 DESC, 2 DESC, 1 LIMIT :most::bigint
)
SELECT *, (SELECT {{agent_name}} FROM accounts a WHERE id = agent_id) AS name
FROM (
    SELECT 'total' AS part, NULL::uuid AS agent_id, NULL AS model, {{usage_sums}} FROM r
    UNION ALL
    (SELECT 'model', NULL, model, {{usage_sums}} FROM r GROUP BY model ORDER BY 7 DESC, 4 DESC LIMIT :most::bigint)
    UNION ALL
    SELECT 'subtree', id, NULL, reports, input_tokens, output_tokens, cost_usd FROM subtrees
    UNION ALL
    SELECT 'own', agent_id, NULL, {{usage_sums}} FROM r
    WHERE agent_id IN (SELECT id FROM subtrees) GROUP BY agent_id
) sums
ORDER BY cost_usd DESC, reports DESC, name, model;

-- name: UsageOverTime
WITH steps AS MATERIALIZED (
    SELECT agent_id, lineage, {{usage_sums}},
           greatest((extract(epoch FROM at) * 1000)::bigint - :since_ms::bigint, 0) / :step_ms::bigint AS step
    FROM usage_reports
    WHERE tenant_id = current_tenant() AND id >= :first_id::uuid AND {{may_see_usage}}
    GROUP BY agent_id, lineage, step
),
-- After a move, two of a lineage may be at the top. The older is the likelier to have been above.
placed AS MATERIALIZED (
    SELECT s.*, coalesce((
        SELECT id FROM unnest(s.lineage) AS above (id)
        WHERE (SELECT parent_id IS NOT DISTINCT FROM :top_id::uuid FROM accounts WHERE id = above.id)
        ORDER BY id = s.agent_id, id LIMIT 1
    ), s.agent_id) AS id
    FROM steps s
),
dearest AS (
    SELECT id, (SELECT {{agent_name}} FROM accounts a WHERE id = placed.id) AS name,
           row_number() OVER (ORDER BY sum(cost_usd) DESC, sum(input_tokens) + sum(output_tokens) DESC, id) AS rank
    FROM placed GROUP BY id ORDER BY rank LIMIT :most::bigint
)
SELECT d.id, d.name, :since_ms::bigint + step * :step_ms::bigint AS at_ms,
       sum(reports)::bigint AS reports, least(sum(input_tokens), 9e18)::bigint AS input_tokens,
       least(sum(output_tokens), 9e18)::bigint AS output_tokens, sum(cost_usd) AS cost_usd
FROM placed LEFT JOIN dearest d USING (id)
GROUP BY d.rank, d.id, d.name, step ORDER BY d.rank, step;

-- name: WorkspacesWithOldUsage
SELECT * FROM workspaces_with_old_usage(:age::interval);

-- name: PruneUsage
DELETE FROM usage_reports
WHERE tenant_id = current_tenant() AND at < now() - :age::interval AND id = ANY (ARRAY(
    SELECT id FROM usage_reports WHERE tenant_id = current_tenant() ORDER BY id LIMIT :most::bigint
));
