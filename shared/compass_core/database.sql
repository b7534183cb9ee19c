-- name: Begin
-- Sent as one message, since a round trip costs more than most statements do. Every setting is
-- local to the transaction, so nothing outlives it on a pooled connection.
BEGIN;
-- Queries are written so that one index plan suits any size. Planning once is then safe, even
-- when the plan is made while the tables are still empty.
SET LOCAL plan_cache_mode = force_generic_plan;
SET LOCAL enable_seqscan = off;
-- Slower for a probe, and unlike an index scan they never skip a queue's dead rows.
SET LOCAL enable_bitmapscan = off;
-- Recursive queries inflate cost estimates enough to trigger compilation.
SET LOCAL jit = off;
SET LOCAL statement_timeout = '30s';
-- A frozen process must not keep a channel locked.
SET LOCAL idle_in_transaction_session_timeout = '5s';
