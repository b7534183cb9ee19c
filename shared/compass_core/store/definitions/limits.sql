-- Shared definitions of limits. Each first asks whether the workspace has any, and so costs others one probe.

-- name: reached_limit
-- A limit that holds the mail of the agent `a.id`, as JSON, or null. Of several, the last to end.
CASE WHEN (SELECT true FROM limits WHERE tenant_id = current_tenant() AND is_reached LIMIT 1) THEN (
    SELECT jsonb_build_object(
        'on', (SELECT handle FROM accounts WHERE id = l.agent_id), 'kind', kind, 'amount', amount,
        'period_seconds', extract(epoch FROM period)::integer,
        'seconds_left', greatest(extract(epoch FROM ends_at - now()), 0)
    )
    FROM limits_over(a.id) l WHERE is_reached ORDER BY ends_at DESC LIMIT 1
) END

-- name: is_held
-- Whether the agent of an `accounts` row `a` is handed nothing.
(a.paused OR {{reached_limit}} IS NOT NULL)

-- name: has_turn_limit
-- Whether the turns of the agent `a.id` are counted.
CASE WHEN (SELECT true FROM limits WHERE tenant_id = current_tenant() AND ARRAY[kind] = ARRAY['turns'] LIMIT 1)
     THEN (SELECT count(*) > 0 FROM limits_over(a.id) WHERE kind = 'turns') ELSE false END

-- name: limit_has_lapsed
-- Whether what a `limits` row has used no longer counts. One that is reached waits for the sweeper,
-- which tells the nodes.
(NOT is_reached AND coalesce(ends_at <= now(), true))

-- name: spent_on_limit
-- What the parameter `spent` has for a `limits` row.
(:spent::jsonb ->> (kind || agent_id))::numeric

-- name: limit_columns
-- What a Limit needs, from a `limits` row `l`.
l.agent_id, (SELECT {{agent_name}} FROM accounts a WHERE id = l.agent_id) AS name, l.kind, l.amount::float8,
extract(epoch FROM l.period)::integer AS period_seconds, l.is_reached,
CASE WHEN {{limit_has_lapsed}} THEN 0 ELSE l.used END::float8 AS used,
CASE WHEN NOT {{limit_has_lapsed}} THEN extract(epoch FROM l.ends_at) * 1000 END::bigint AS ends_at_unix_ms

-- name: may_see_usage
-- Of a row of `usage_reports`: it is of the caller's agents, and under all of `:root_ids`.
((:is_admin::boolean OR owner_id = :owner_id::uuid) AND lineage @> :root_ids::uuid[])

-- name: usage_sums
-- The fields of a Usage, over rows of `usage_reports`.
count(*) AS reports, least(coalesce(sum(input_tokens), 0), 9e18)::bigint AS input_tokens,
least(coalesce(sum(output_tokens), 0), 9e18)::bigint AS output_tokens,
coalesce(sum(cost_usd), 0)::float8 AS cost_usd
