-- name: AgentStatuses
WITH holding AS MATERIALIZED (
    SELECT coalesce(jsonb_object_agg(author_id, posts), '{}') AS posts_by_author
    FROM (
        SELECT author_id, count(*) AS posts
        FROM (SELECT * FROM paused_posts WHERE tenant_id = current_tenant() OFFSET 0) p
        WHERE over_budget GROUP BY author_id
    ) counted
),
agents AS (
    SELECT a.id, a.tenant_id, a.kind, a.handle, a.owner_id, a.paused, a.stopped, a.paused_by_operator
    FROM (SELECT id FROM accounts WHERE tenant_id = current_tenant() AND kind = 'user' OFFSET 0) person,
         LATERAL (SELECT * FROM accounts WHERE owner_id = person.id OFFSET 0) a
    WHERE :ids::uuid[] = '{}'
    UNION ALL
    -- A member's agent that was only registered has no account here.
    SELECT i.id, current_tenant(), i.kind, i.handle, i.owner_id,
           a.paused IS TRUE, a.stopped IS TRUE, a.paused_by_operator IS TRUE
    FROM unnest(:ids::uuid[]) AS named (id)
    CROSS JOIN LATERAL (SELECT * FROM identities WHERE id = named.id OFFSET 0) i
    LEFT JOIN LATERAL (SELECT * FROM accounts WHERE id = named.id OFFSET 0) a ON true
    WHERE coalesce(
        a.kind = 'agent',
        coalesce(i.spawned_in = current_tenant(), true) AND (SELECT kind = 'user' FROM accounts WHERE id = i.owner_id)
        AND (:is_admin::boolean OR i.owner_id = :caller_id::uuid)
    )
)
SELECT a.*, (SELECT handle FROM identities WHERE id = a.owner_id) AS owner_handle,
       -- An error may quote anything that the agent has read.
       CASE WHEN a.failures > 0 AND (:is_admin::boolean OR me.id IN (a.id, a.owner_id)) THEN coalesce(
           (SELECT error FROM retries WHERE agent_id = a.id AND NOT discarded AND error IS NOT NULL
            ORDER BY coalesce(parked_at, retry_at) DESC NULLS LAST LIMIT 1),
           (SELECT job_error FROM turns WHERE agent_id = a.id)
       ) END AS error
FROM {{me}}, (
    SELECT a.id, a.kind, a.handle, a.owner_id, NULL::uuid AS former_owner_id, {{standing_columns}},
           coalesce((SELECT posts_by_author ->> a.id::text FROM holding)::bigint, 0) AS held_posts,
           (SELECT failures FROM turns WHERE agent_id = a.id) AS failures
    FROM agents a WHERE a.id > :after::uuid
) a
WHERE (:ids::uuid[] <> '{}' OR a.paused OR a.held_posts > 0 OR a.failures > 0
       OR a.suspended OR NOT a.granted OR a.reached_limit IS NOT NULL)
  AND (:is_admin::boolean OR {{sees_account}})
ORDER BY a.id LIMIT :most::bigint;
