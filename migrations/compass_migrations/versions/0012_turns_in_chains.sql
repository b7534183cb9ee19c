SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

ALTER TABLE chains
    ADD COLUMN deep_turns bigint NOT NULL DEFAULT 0,
    ADD COLUMN authors bigint NOT NULL DEFAULT 3;
