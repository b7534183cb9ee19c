SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

ALTER TABLE causes
    -- When the turn in which it was posted began.
    ADD turn_began_at timestamptz,
    -- The message that it replies to, if that is of the same mail and routing picked another cause.
    ADD named_id uuid;
-- squawk-ignore require-concurrent-index-creation
CREATE INDEX causes_by_named ON causes (named_id) WHERE named_id IS NOT NULL AND root_id IS NOT NULL;
