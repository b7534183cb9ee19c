-- name: WorkspacesWithJobsOut
SELECT * FROM workspaces_with_jobs_out();

-- name: WorkersWithJobs
SELECT DISTINCT worker_id FROM jobs WHERE tenant_id = current_tenant() AND is_out;

-- name: LockJobs
SELECT message_id FROM jobs WHERE message_id = ANY (:ids::uuid[]) ORDER BY message_id FOR NO KEY UPDATE;

-- name: JobsOut
SELECT j.message_id, j.worker_id, j.state, j.ended_at IS NOT NULL AS has_ended, j.attempts,
       j.is_fetched, extract(epoch FROM now() - j.dealt_at)::float8 AS held_seconds,
       extract(epoch FROM now() - j.first_dealt_at)::float8 AS failing_seconds,
       r.discarded AS is_discarded, r.reason AS rejected_for, r.error AS turn_error,
       CASE WHEN r.snoozed_at IS NOT NULL THEN extract(epoch FROM r.retry_at - now())::float8 END
           AS snoozed_seconds,
       (SELECT NOT settled @> j.position FROM cursors WHERE agent_id = me.id AND channel_id = c.id)
           AS is_owed,
       {{may_read}} AND (NOT {{is_request}} OR {{may_answer}}) AS has_access,
       {{wants_jobs}} AS wants_jobs,
       t.id IS NOT NULL AND t.outcome IS NULL AS is_busy,
       t.outcome IS NULL AND j.message_id = ANY (t.taken) AS is_in_turn,
       coalesce(t.failures, 0) AS worker_failures,
       extract(epoch FROM now() - greatest(coalesce(:serving_since::timestamptz, now()), (
           SELECT coalesce((SELECT alive_until FROM api_nodes WHERE id = node_id), left_at)
           FROM readers WHERE agent_id = me.id
       )))::float8 AS absent_seconds,
       (SELECT true FROM jobs
        WHERE channel_id = c.id AND {{is_failing}} AND message_id <> j.message_id LIMIT 1) IS NULL
           AS fails_alone,
       done.began_at > j.first_failed_at AS one_began_since,
       done.ended_at > j.first_dealt_at AS one_ended_since,
       cardinality(tried.ids) - 1 AS workers_failed,
       CASE WHEN j.attempts > 0 THEN {{has_untried_worker}} END AS has_untried_worker
FROM unnest(:agent_ids::uuid[]) AS asked (id)
CROSS JOIN LATERAL (
    SELECT * FROM jobs WHERE tenant_id = current_tenant() AND worker_id = asked.id AND is_out OFFSET 0
) j
CROSS JOIN LATERAL (SELECT * FROM accounts WHERE id = j.worker_id OFFSET 0) me
CROSS JOIN LATERAL (SELECT * FROM channels WHERE id = j.channel_id OFFSET 0) c
CROSS JOIN LATERAL (SELECT array_remove(j.avoided_ids, me.id) || me.id || j.author_id AS ids) tried
CROSS JOIN LATERAL (
    SELECT max(dealt_at) AS began_at, max(ended_at) AS ended_at
    FROM (
        SELECT dealt_at, ended_at FROM jobs
        WHERE channel_id = c.id AND done_by IS NOT NULL AND j.attempts > 0 ORDER BY ended_at DESC LIMIT 20
    ) latest
) done
LEFT JOIN LATERAL (SELECT * FROM turns WHERE agent_id = me.id OFFSET 0) t ON true
LEFT JOIN LATERAL (
    SELECT * FROM retries WHERE agent_id = me.id AND channel_id = c.id AND position = j.position OFFSET 0
) r ON true;

-- name: SaveVerdicts
-- A job that is parked stays with its last worker, whose owner decides about it.
WITH judged AS MATERIALIZED (
    SELECT j.message_id, j.worker_id AS agent_id, j.channel_id, j.position, v.*
    FROM jsonb_each(:verdicts::jsonb) AS verdict,
         jsonb_to_record(verdict.value) AS v (state text, attempts integer, error text),
         LATERAL (SELECT * FROM jobs WHERE message_id = verdict.key::uuid OFFSET 0) j
),
settling AS MATERIALIZED (
    SELECT agent_id, channel_id, range_agg(int8range(position, position + 1)) AS positions
    FROM judged WHERE state NOT IN ('parked', 'rejected') GROUP BY agent_id, channel_id
),
taken_back AS ({{settle_positions}}),
not_retried AS (DELETE FROM retries WHERE ctid = ANY ({{settling_retries}}) AND NOT discarded),
parked AS (
    INSERT INTO retries (agent_id, channel_id, position, attempts, error, parked_at)
    SELECT agent_id, channel_id, position, attempts, error, now() FROM judged WHERE state = 'parked'
    ON CONFLICT (agent_id, channel_id, position, tenant_id) DO UPDATE
    SET attempts = excluded.attempts, error = excluded.error, parked_at = now()
),
failed AS MATERIALIZED (SELECT * FROM judged WHERE state = 'resting' AND error IS NOT NULL),
blamed AS (
    UPDATE turns SET job_error = (SELECT min(error) FROM failed WHERE agent_id = turns.agent_id)
    WHERE agent_id = ANY (ARRAY(SELECT agent_id FROM failed))
),
outdated AS (
    UPDATE requests SET failed_at = now(), reason = :verdicts::jsonb -> message_id::text ->> 'error'
    WHERE state IS NULL AND message_id = ANY (ARRAY(SELECT message_id FROM failed))
)
UPDATE jobs j
SET (state, ended_at, attempts, error, due_at, queued_at, worker_id, avoided_ids, first_dealt_at,
     failed_at, first_failed_at) = (
        SELECT v.state, coalesce(j.ended_at, CASE WHEN v.state = 'discarded' THEN now() END),
               v.attempts, coalesce(v.error, CASE WHEN NOT starts_over THEN j.error END), rest.until,
               CASE WHEN v.error IS NULL THEN coalesce(rest.until, j.queued_at) ELSE j.queued_at END,
               CASE WHEN v.state NOT IN ('waiting', 'resting') THEN j.worker_id END,
               CASE WHEN starts_over THEN '{}' WHEN v.error IS NULL THEN j.avoided_ids
                    ELSE array_remove(j.avoided_ids, j.worker_id) || j.worker_id END,
               -- Until it has failed, its next deal is as good as its first.
               CASE WHEN coalesce(v.error, j.error) IS NOT NULL AND NOT starts_over
                    THEN j.first_dealt_at END,
               coalesce(failure.at, j.failed_at),
               CASE WHEN NOT starts_over THEN coalesce(j.first_failed_at, failure.at) END
        FROM jsonb_to_record(:verdicts::jsonb -> j.message_id::text)
                 AS v (state text, attempts integer, error text, rest_seconds float8),
             LATERAL (SELECT now() + v.rest_seconds * interval '1 second') rest (until),
             LATERAL (SELECT CASE WHEN v.error IS NOT NULL THEN now() END) failure (at),
             LATERAL (SELECT v.state = 'waiting' AND j.state <> 'held') retried (starts_over)
    ),
    is_out = false
WHERE message_id = ANY (:ids::uuid[]);
