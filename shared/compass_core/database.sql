-- name: EnterWorkspace
-- All local to the transaction, so nothing outlives it on a pooled connection.
SELECT set_config('compass.tenant_id', :workspace_id, true),
       -- Queries are written so that one index plan suits any size. Planning once is then safe,
       -- even when the plan is made while the tables are still empty.
       set_config('plan_cache_mode', 'force_generic_plan', true),
       set_config('enable_seqscan', 'off', true),
       -- Slower for a probe, and unlike an index scan they never skip a queue's dead rows.
       set_config('enable_bitmapscan', 'off', true),
       -- Recursive queries inflate cost estimates enough to trigger compilation.
       set_config('jit', 'off', true),
       set_config('statement_timeout', '30s', true),
       -- A frozen process must not keep a channel locked.
       set_config('idle_in_transaction_session_timeout', '5s', true);
