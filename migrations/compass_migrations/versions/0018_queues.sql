SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

ALTER TABLE channels ADD is_queue boolean NOT NULL DEFAULT false;
-- When it last reported, which with no node is when it detached.
ALTER TABLE readers ADD left_at timestamptz;
-- Why it last failed at a job, which then left its `retries`.
ALTER TABLE turns ADD job_error text;

-- A row for each routed job, for as long as its message is kept.
CREATE TABLE jobs (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    message_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    position bigint NOT NULL,
    author_id uuid NOT NULL,
    -- The id that its answer will have, whoever gives it. That is what allows only one.
    answer_id uuid NOT NULL,
    -- Until it has ended: 'waiting', 'resting', 'held', 'parked' or 'rejected'.
    -- Then: 'done', 'expired' or 'discarded'.
    state text NOT NULL DEFAULT 'waiting',
    ended_at timestamptz,
    done_by uuid,
    -- What its age counts from: its post, or the end of a snooze.
    queued_at timestamptz NOT NULL,
    -- The end of its rest.
    due_at timestamptz,
    worker_id uuid,
    -- That worker may be owed it, and the sweeper must watch over that.
    is_out boolean NOT NULL DEFAULT false,
    -- That worker took it by Fetch, and so has no connection to lose.
    is_fetched boolean NOT NULL DEFAULT false,
    dealt_at timestamptz,
    first_dealt_at timestamptz,
    failed_at timestamptz,
    first_failed_at timestamptz,
    -- All who have had it, and those of them who have failed at it.
    worker_ids uuid[] NOT NULL DEFAULT '{}',
    avoided_ids uuid[] NOT NULL DEFAULT '{}',
    attempts integer NOT NULL DEFAULT 0,
    error text,
    PRIMARY KEY (message_id, tenant_id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX jobs_open ON jobs (channel_id, state, position) WHERE ended_at IS NULL;
CREATE INDEX jobs_resting ON jobs (channel_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX jobs_out ON jobs (tenant_id, worker_id) WHERE is_out;
CREATE INDEX jobs_done ON jobs (channel_id, ended_at) WHERE done_by IS NOT NULL;
CREATE INDEX jobs_failing ON jobs (channel_id)
    WHERE error IS NOT NULL AND state IN ('waiting', 'resting', 'held');

-- Those with a job that waits, or whose rest is over. A probe for each queue with an open job.
CREATE FUNCTION busy_queues() RETURNS TABLE (workspace_id uuid, channel_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    WITH RECURSIVE queues (tenant_id, id) AS (
        (SELECT j.tenant_id, j.channel_id FROM jobs j WHERE j.ended_at IS NULL
         ORDER BY j.channel_id LIMIT 1)
        UNION ALL
        SELECT next.* FROM queues q, LATERAL (
            SELECT j.tenant_id, j.channel_id FROM jobs j
            WHERE j.ended_at IS NULL AND j.channel_id > q.id ORDER BY j.channel_id LIMIT 1
        ) next
    )
    SELECT * FROM queues q
    WHERE (SELECT true FROM jobs j
           WHERE j.channel_id = q.id AND j.state = 'waiting' AND j.ended_at IS NULL LIMIT 1)
       OR (SELECT true FROM jobs j WHERE j.channel_id = q.id AND j.due_at <= now() LIMIT 1);
END;

CREATE FUNCTION workspaces_with_jobs_out() RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT DISTINCT tenant_id FROM jobs WHERE is_out;
END;

-- By queue, the longest wait first. Each is counted up to `most`.
CREATE FUNCTION waiting_jobs(most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid, jobs bigint, oldest_seconds float8)
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT q.workspace_id, q.channel_id, count(*), extract(epoch FROM now() - min(w.queued_at))::float8
    FROM busy_queues() q, LATERAL (
        SELECT j.queued_at FROM jobs j
        WHERE j.channel_id = q.channel_id AND j.state = 'waiting' AND j.ended_at IS NULL
        ORDER BY j.position LIMIT most
    ) w
    GROUP BY 1, 2 ORDER BY 4 DESC;
END;
