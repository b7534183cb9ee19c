SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

-- Rewinds of the event log.

-- Changes whenever the log may have gone back. A copied folder, a snapshot or a replica is served
-- by another start of a server, and a dump or a template fills another database or file.
CREATE FUNCTION database_incarnation() RETURNS text LANGUAGE sql STABLE
RETURN extract(epoch FROM pg_postmaster_start_time())::text
    || '/' || (SELECT oid FROM pg_database WHERE datname = current_database())::text
    || '/' || pg_relation_filenode('events')::text;

-- The incarnation that numbered the last event, and the numbers that this log has passed over.
ALTER TABLE event_heads ADD incarnation text, ADD skipped int8multirange NOT NULL DEFAULT '{}';
ALTER TABLE event_heads ALTER incarnation SET DEFAULT database_incarnation();

-- With no node serving, this may be an old backup, so its numbers skip. With one, it is the live
-- log, and the release before would take a skip for lost events.
UPDATE event_heads SET incarnation = database_incarnation()
WHERE EXISTS (SELECT FROM api_nodes WHERE alive_until > now());

-- Webhooks. An encrypted one has an empty url, origin and secret. The release before writes those
-- three alone, so where there is a url, `encrypted` is out of date.
ALTER TABLE webhooks ADD encrypted bytea;
