SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- Its pause came with a stop. It means nothing while the agent is not paused.
ALTER TABLE accounts ADD stopped boolean NOT NULL DEFAULT false;
