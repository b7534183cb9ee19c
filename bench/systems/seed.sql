-- name: Enter
SELECT set_config('compass.tenant_id', :workspace, false), set_config('jit', 'off', false),
       set_config('work_mem', '256MB', false), set_config('maintenance_work_mem', '256MB', false);

-- name: AddAgents
WITH agents AS MATERIALIZED (
    SELECT *, :owner_id::uuid AS owner_id
    FROM unnest(:ids::uuid[], :parent_ids::uuid[], :home_ids::uuid[], :handles::text[],
                :hashes::bytea[]) AS a (id, parent_id, home_id, handle, hash)
),
registered AS (
    INSERT INTO identities (id, kind, handle, display_name, owner_id)
    SELECT id, 'agent', handle, '', owner_id FROM agents
),
granted AS (
    INSERT INTO grants (agent_id, workspace_id, level, granted_by)
    SELECT id, current_tenant(), 'write', owner_id FROM agents
),
keyed AS (
    INSERT INTO keys (id, identity_id, owner_id, secret_hash, prefix)
    SELECT id, id, owner_id, hash, '' FROM agents
),
placed AS (
    INSERT INTO accounts (id, kind, handle, owner_id, parent_id, home_channel_id)
    SELECT id, 'agent', handle, owner_id, parent_id, home_id FROM agents
),
homes AS (INSERT INTO channels (id, name, purpose) SELECT home_id, handle, 'home' FROM agents),
heads AS (INSERT INTO channel_heads (channel_id) SELECT home_id FROM agents),
members AS (
    INSERT INTO channel_members (channel_id, account_id, is_agent, subscribed, owed_after)
    SELECT home_id, id, true, true, 0 FROM agents
    UNION ALL
    SELECT home_id, owner_id, false, false, NULL FROM agents
)
INSERT INTO cursors (agent_id, channel_id, settled) SELECT id, home_id, '{[0,1)}' FROM agents;

-- name: OpenTopic
WITH opened AS (
    INSERT INTO topics (id, channel_id, name, folded_name, created_by)
    VALUES (gen_random_uuid(), :channel, 'general', 'general', :author) ON CONFLICT DO NOTHING
)
SELECT head FROM channel_heads WHERE channel_id = :channel;

-- name: Rebuilds
SELECT format('DROP INDEX %s', indexrelid::regclass), pg_get_indexdef(indexrelid)
FROM pg_index WHERE indrelid = 'messages'::regclass AND NOT indisprimary
UNION ALL
SELECT format('ALTER TABLE messages DROP CONSTRAINT %I', conname),
       format('ALTER TABLE messages ADD CONSTRAINT %I %s NOT VALID', conname,
              replace(pg_get_constraintdef(oid), ' NOT VALID', ''))
FROM pg_constraint WHERE conrelid = 'messages'::regclass AND contype = 'f';

-- name: AddMessages
-- Text 0 holds the rare word. Ids ascend, as real ones do.
WITH texts AS MATERIALIZED (
    SELECT ordinal - 1 AS number, body, to_tsvector('english', text) AS words
    FROM unnest(:bodies::bytea[], :texts::text[]) WITH ORDINALITY AS t (body, text, ordinal)
)
INSERT INTO messages (id, channel_id, topic_id, author_id, body, words)
SELECT lpad(to_hex(n), 32, '0')::uuid, :channel::uuid,
       (SELECT id FROM topics WHERE channel_id = :channel::uuid), :author::uuid, body, words
FROM generate_series(:first::integer, :last::integer) n
JOIN texts ON number = CASE WHEN n = ANY (:rare::integer[]) THEN 0 ELSE 1 + n % :common END
ORDER BY n;

-- name: RouteMessages
WITH advanced AS (UPDATE channel_heads SET head = :last WHERE channel_id = :channel::uuid),
acked AS (
    UPDATE cursors SET settled = int8multirange(int8range(0, :last::bigint - :owed + 1))
    WHERE channel_id = :channel::uuid
)
INSERT INTO channel_log (channel_id, position, message_id)
SELECT :channel::uuid, n, lpad(to_hex(n), 32, '0')::uuid
FROM generate_series(:first::integer, :last::integer) n;

-- name: AddWaitingPosts
INSERT INTO scheduled_posts (
    id, author_id, owner_id, request, is_reminder, by_owner, due_at, visit_at, hops
)
SELECT lpad(to_hex(n), 32, '0')::uuid, :author::uuid, :author::uuid, '', false, false, at, at, 0
FROM generate_series(1, :count::integer) AS n,
     LATERAL (SELECT now() + interval '1 day' + n * interval '1 second') due (at);
