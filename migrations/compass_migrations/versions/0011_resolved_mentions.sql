SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- Null for a message that the first release routed.
ALTER TABLE mentions ADD COLUMN resolved text[];
