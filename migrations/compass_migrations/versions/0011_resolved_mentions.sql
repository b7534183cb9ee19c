-- Null for a message that the first release routed.
ALTER TABLE mentions ADD COLUMN resolved text[];
