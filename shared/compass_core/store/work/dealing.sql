-- name: AddJobs
INSERT INTO jobs (message_id, channel_id, position, author_id, answer_id, queued_at)
SELECT (job ->> 0)::uuid, :channel_id::uuid, (job ->> 1)::bigint, (job ->> 2)::uuid,
       (job ->> 3)::uuid, to_timestamp((job ->> 4)::float8)
FROM jsonb_array_elements(:jobs::jsonb) AS job;

-- name: OweAnswers
WITH owing AS MATERIALIZED (
    SELECT me.id AS agent_id, c.id AS channel_id, c.is_tree, owed.value::int8multirange AS positions
    FROM json_each_text(:owing::json) AS owed,
         LATERAL (SELECT * FROM accounts WHERE id = owed.key::uuid OFFSET 0) me,
         (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c
    WHERE me.kind = 'agent' AND {{participates}}
),
-- Retention finds the cursors of a TREE channel by these rows.
listed AS (
    INSERT INTO channel_subscriptions (channel_id, account_id, subscribed)
    SELECT channel_id, agent_id, false FROM owing WHERE is_tree ON CONFLICT DO NOTHING
)
{{owe_positions}} RETURNING agent_id;

-- name: ReadyJobs
-- For `:wait` a job is barred to its author, and to those who failed at it, if there is another
-- worker to try. It looks past a thousand that suit no taker.
-- With `:spread`, those that were tried longest ago go first, or bad jobs would keep out the rest.
SELECT job.*
FROM json_to_recordset(:queues::json) AS queue (id uuid, most integer, taker_ids uuid[], answerer_ids uuid[]),
     LATERAL (SELECT * FROM channels WHERE id = queue.id OFFSET 0) c,
     LATERAL (SELECT count(*) > 1 AS has_several FROM ({{workers}} LIMIT 2) two) pool,
     LATERAL (
         WITH oldest AS NOT MATERIALIZED (
             SELECT * FROM jobs WHERE channel_id = queue.id AND {{is_waiting}}
             ORDER BY position LIMIT queue.most + 1000
         )
         SELECT locked.*, barred.ids::text[] AS barred_ids, barred.is_request
         FROM (
             (SELECT * FROM oldest WHERE NOT :spread::boolean)
             UNION ALL
             (SELECT * FROM oldest WHERE :spread::boolean ORDER BY dealt_at NULLS FIRST, position)
         ) j,
         LATERAL (SELECT j.avoided_ids || j.author_id AS ids) tried,
         LATERAL (
             SELECT CASE WHEN pool.has_several AND j.queued_at > now() - :wait::interval
                         THEN ARRAY[j.author_id] ELSE '{}' END
                 || CASE WHEN j.failed_at > now() - :wait::interval AND {{has_untried_worker}}
                         THEN j.avoided_ids END AS ids,
                 {{is_request}} AS is_request
             OFFSET 0
         ) barred,
         LATERAL (
             SELECT message_id, channel_id, position, error IS NOT NULL AS has_failed,
                    dealt_at IS NOT NULL AS is_repeat,
                    coalesce(CASE WHEN :spread::boolean THEN dealt_at END, queued_at) AS since
             FROM jobs
             WHERE message_id = j.message_id AND state = 'waiting'
               AND NOT barred.ids @> CASE WHEN barred.is_request THEN answerer_ids ELSE taker_ids END
               AND (SELECT due_at <= now() FROM expirations
                    WHERE channel_id = j.channel_id AND position = j.position) IS NOT TRUE
             FOR NO KEY UPDATE OF jobs SKIP LOCKED
         ) locked
         LIMIT queue.most
     ) job
ORDER BY job.channel_id, CASE WHEN :spread::boolean THEN job.since END, job.position;

-- name: ReadOnlyTakers
SELECT id FROM unnest(:agent_ids::uuid[]) AS me (id) WHERE NOT {{may_answer}};

-- name: Deal
-- `picks` has a worker for each job. One that keeps failing, and not at one job alone, rests.
WITH fit AS MATERIALIZED (
    SELECT me.id AS agent_id, j.message_id, j.channel_id, j.position, j.dealt_at
    FROM jsonb_each_text(:picks::jsonb) AS pick,
         LATERAL (SELECT * FROM jobs WHERE message_id = pick.key::uuid OFFSET 0) j,
         LATERAL (SELECT * FROM accounts WHERE id = pick.value::uuid OFFSET 0) me,
         LATERAL (SELECT * FROM channels WHERE id = j.channel_id OFFSET 0) c
    WHERE {{wants_jobs}} AND {{may_read}}
      AND (SELECT bool_or(state = 'held') FROM jobs
           WHERE tenant_id = me.tenant_id AND worker_id = me.id AND is_out) IS NOT TRUE
      AND (
          SELECT outcome IS NULL OR failures > 1
              AND now() < expires_at + least(2 ^ least(failures - 2, 6), 60) * interval '1 second'
              AND (SELECT true FROM jobs WHERE channel_id = c.id AND {{is_failing}} OFFSET 1 LIMIT 1)
          FROM turns WHERE agent_id = me.id
      ) IS NOT TRUE
),
owing AS (
    SELECT agent_id, channel_id, range_agg(int8range(position, position + 1)) AS positions
    FROM fit GROUP BY agent_id, channel_id
),
owed AS ({{owe_positions}}),
-- So that it comes as redelivered.
offered AS (
    INSERT INTO offers (agent_id, channel_id, steers_through, delivers_through)
    SELECT agent_id, channel_id, 0, max(position) FROM fit WHERE dealt_at IS NOT NULL
    GROUP BY agent_id, channel_id ORDER BY agent_id, channel_id
    ON CONFLICT (agent_id, channel_id, tenant_id) DO UPDATE
    SET delivers_through = greatest(offers.delivers_through, excluded.delivers_through)
)
UPDATE jobs
SET (worker_id, worker_ids) = (
        SELECT id, array_remove(worker_ids, id) || id
        FROM (SELECT (:picks::jsonb ->> message_id::text)::uuid) worker (id)
    ),
    state = 'held', is_out = true, is_fetched = :by_fetch::boolean, dealt_at = now(),
    first_dealt_at = coalesce(first_dealt_at, now())
WHERE message_id = ANY (ARRAY(SELECT message_id FROM fit))
RETURNING message_id, {{access_version}} AS access_version;

-- name: BusyQueues
SELECT * FROM busy_queues();

-- name: EndRests
UPDATE jobs SET state = 'waiting', due_at = NULL
WHERE message_id = ANY (ARRAY(
    SELECT message_id FROM jobs WHERE channel_id = :channel_id::uuid AND due_at <= now()
    LIMIT :most::integer FOR NO KEY UPDATE SKIP LOCKED
));
