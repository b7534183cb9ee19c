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
