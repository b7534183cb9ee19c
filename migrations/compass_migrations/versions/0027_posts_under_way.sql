SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- A post whose route task is already queued holds this lock, shared, until it commits.
CREATE FUNCTION post_lock(channel_id uuid) RETURNS bigint
LANGUAGE sql IMMUTABLE RETURN hashtextextended(channel_id::text, 27);

-- It gives up soon, since other channels may be waiting for the worker.
CREATE FUNCTION await_post(channel_id uuid) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '20ms' AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(post_lock(channel_id));
EXCEPTION WHEN lock_not_available THEN
    RETURN;
END $$;
