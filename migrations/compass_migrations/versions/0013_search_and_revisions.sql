SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- All at once, before any service can hold one of them and wait for another.
LOCK TABLE keys, channels, tasks;
LOCK TABLE accounts IN SHARE MODE;

-- Messages that only carry an edit to the agents that it newly mentions. History leaves them out.
CREATE TABLE edit_copies (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    message_id uuid NOT NULL,
    edited_id uuid NOT NULL,
    PRIMARY KEY (message_id, tenant_id)
);
CREATE INDEX edit_copies_by_original ON edit_copies (edited_id, tenant_id)
    WHERE edited_id IS NOT NULL;

-- Null where folding leaves the name as it is, as it does every name that the server gives.
ALTER TABLE channels ADD COLUMN folded_name text;
-- squawk-ignore require-concurrent-index-creation
CREATE INDEX IF NOT EXISTS channels_by_folded_name ON channels (folded_name, tenant_id)
    WHERE folded_name IS NOT NULL;

-- squawk-ignore require-concurrent-index-creation
CREATE INDEX IF NOT EXISTS accounts_of_retired ON accounts (former_owner_id, handle, tenant_id)
    WHERE former_owner_id IS NOT NULL;

ALTER TABLE keys ADD COLUMN is_temporary boolean NOT NULL DEFAULT false;

ALTER TABLE tasks ADD COLUMN revision bigint NOT NULL DEFAULT 1;

-- The request that made a task or a comment.
CREATE TABLE task_requests (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    author_id uuid NOT NULL,
    client_request_id text NOT NULL,
    request_hash bytea NOT NULL,
    made_id uuid NOT NULL,
    PRIMARY KEY (author_id, client_request_id, tenant_id)
);

-- A task's text in parts of bounded size. A part runs from the comment `first_ordinal` up to the
-- next part, and the title and description count as comment 0.
CREATE TABLE task_words (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    task_id uuid NOT NULL,
    first_ordinal integer NOT NULL,
    words tsvector NOT NULL,
    PRIMARY KEY (task_id, first_ordinal, tenant_id)
);
CREATE INDEX task_words_by_word ON task_words USING gin (words, (ARRAY[tenant_id]))
    WITH (gin_pending_list_limit = 256);

-- Row-level security bars `@@` as an index condition, so this confines itself to the workspace.
CREATE FUNCTION matching_tasks(query tsquery, most integer) RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
SET enable_bitmapscan = on SET enable_indexscan = off SET enable_seqscan = off
BEGIN ATOMIC
    SELECT task_id FROM task_words
    WHERE words @@ query AND ARRAY[tenant_id] && ARRAY[current_tenant()] LIMIT most;
END;

-- How far the sweeper has come in indexing what an earlier release stored. Null when it is done.
CREATE TABLE reindexing (source text PRIMARY KEY, after_id uuid);

CREATE FUNCTION rows_to_reindex(source text, after_id uuid, most integer)
RETURNS TABLE (id uuid, workspace_id uuid, bytes integer)
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    (SELECT c.id, c.tenant_id, 0 FROM channels c
     WHERE source = 'channels' AND c.id > after_id ORDER BY c.id LIMIT most)
    UNION ALL
    (SELECT t.id, t.tenant_id, 0 FROM topics t
     WHERE source = 'topics' AND t.id > after_id ORDER BY t.id LIMIT most)
    UNION ALL
    (SELECT t.id, t.tenant_id, octet_length(t.description) + 1024 * (1 + least(t.comment_count, 1024))
     FROM tasks t WHERE source = 'tasks' AND t.id > after_id ORDER BY t.id LIMIT most)
    UNION ALL
    (SELECT m.id, m.tenant_id, octet_length(m.body) FROM messages m
     WHERE source = 'messages' AND m.id > after_id ORDER BY m.id LIMIT most)
    ORDER BY 1;
END;

INSERT INTO reindexing
SELECT source, (SELECT first_id FROM rows_to_reindex(source, first_id, 1))
FROM unnest(ARRAY['channels', 'topics', 'tasks', 'messages']) AS source,
     (SELECT '00000000-0000-0000-0000-000000000000'::uuid) AS lowest (first_id);
