-- Signing in.

-- Set for a session key: the personal key that it came from, and ends with.
ALTER TABLE keys ADD parent_key_id uuid;
CREATE INDEX keys_by_parent ON keys (parent_key_id) WHERE parent_key_id IS NOT NULL;

CREATE TABLE sign_in_codes (
    code_hash bytea PRIMARY KEY,
    -- Personal keys are never deleted.
    key_id uuid NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX sign_in_codes_by_key ON sign_in_codes (key_id) WHERE key_id IS NOT NULL;

-- The fleet's health.

-- A histogram for each minute in which a workspace had traffic. The bounds are in seconds.
CREATE TABLE fanout_latency (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    minute timestamptz NOT NULL,
    above float8 NOT NULL,
    up_to float8 NOT NULL,
    hand_overs bigint NOT NULL,
    PRIMARY KEY (tenant_id, minute, above, up_to)
);

CREATE INDEX accounts_paused ON accounts (tenant_id) WHERE paused;

-- It scans: the table is nearly always empty, and an index by workspace would slow every post.
CREATE FUNCTION unrouted_here(person uuid)
RETURNS TABLE (posts bigint, oldest_at timestamptz) LANGUAGE sql STABLE SET enable_seqscan = on
BEGIN ATOMIC
    SELECT count(*), min(u.queued_at) FROM unrouted u
    WHERE u.tenant_id = (SELECT current_tenant()) AND (person IS NULL OR person = (
        SELECT coalesce(a.owner_id, a.id) FROM accounts a
        WHERE a.id = (SELECT m.author_id FROM messages m WHERE m.id = u.message_id)
    ));
END;
