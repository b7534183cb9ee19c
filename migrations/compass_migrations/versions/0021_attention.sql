SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

ALTER TABLE accounts ADD mentions_only boolean NOT NULL DEFAULT false;
