-- Operators.

-- While an operator's pause lasts, `paused` is true and the owner's own choice waits beside it.
ALTER TABLE accounts
    ADD paused_by_operator boolean NOT NULL DEFAULT false,
    ADD stays_paused boolean NOT NULL DEFAULT false;
CREATE INDEX accounts_paused_by_operator ON accounts (tenant_id) WHERE paused_by_operator;
CREATE INDEX unrouted_set_aside ON unrouted (queued_at) WHERE retry_at IS NOT NULL;

CREATE FUNCTION accounts_paused_by_operator(most integer)
RETURNS TABLE (workspace_id uuid, account_id uuid) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT a.tenant_id, a.id FROM accounts a WHERE a.paused_by_operator
    ORDER BY a.tenant_id LIMIT most;
END;

-- Ids lead with the time, so the newest posts are at one end of the key.
CREATE FUNCTION recent_posts(first_id uuid, most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid, author_id uuid, posts bigint, seconds float8)
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT m.tenant_id, m.channel_id, m.author_id, count(*),
           extract(epoch FROM clock_timestamp() - min(m.created_at))
    FROM (
        SELECT tenant_id, channel_id, author_id, created_at FROM messages
        WHERE id >= first_id ORDER BY id DESC LIMIT most
    ) m
    GROUP BY m.tenant_id, m.channel_id, m.author_id;
END;

CREATE FUNCTION waiting_posts(most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid, author_id uuid, is_held boolean, posts bigint)
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT u.tenant_id, u.channel_id, m.author_id, false, count(*)
    FROM (SELECT tenant_id, channel_id, message_id FROM unrouted LIMIT most) u,
         LATERAL (
             SELECT author_id FROM messages WHERE id = u.message_id AND tenant_id = u.tenant_id
             OFFSET 0
         ) m
    GROUP BY u.tenant_id, u.channel_id, m.author_id
    UNION ALL
    SELECT p.tenant_id, p.channel_id, p.author_id, true, count(*)
    FROM (SELECT tenant_id, channel_id, author_id FROM paused_posts LIMIT most) p
    GROUP BY p.tenant_id, p.channel_id, p.author_id;
END;

CREATE FUNCTION set_aside_messages(most integer)
RETURNS TABLE (
    workspace_id uuid, channel_id uuid, author_id uuid, message_id uuid, seq bigint,
    attempts integer, queued_at timestamptz, retry_at timestamptz
) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT u.tenant_id, u.channel_id,
           (SELECT author_id FROM messages WHERE id = u.message_id AND tenant_id = u.tenant_id),
           u.message_id, u.seq, u.attempts, u.queued_at, u.retry_at
    FROM unrouted u WHERE u.retry_at IS NOT NULL ORDER BY u.queued_at LIMIT most;
END;

-- Gauges.

CREATE FUNCTION backlog_counts(most integer)
RETURNS TABLE (
    oldest_unrouted_seconds float8, unrouted bigint, set_aside bigint, parked bigint,
    over_budget bigint, author_paused bigint
) LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT greatest(extract(epoch FROM now() - min(u.queued_at) FILTER (WHERE u.retry_at IS NULL)), 0),
           count(*) - count(u.retry_at), count(u.retry_at),
           (SELECT count(*) FROM (
               SELECT FROM retries r WHERE r.parked_at IS NOT NULL AND NOT r.discarded LIMIT most
           ) counted),
           (SELECT count(*) FROM (SELECT FROM paused_posts p WHERE p.over_budget LIMIT most) counted),
           (SELECT count(*) FROM (
               SELECT FROM paused_posts p WHERE NOT p.over_budget LIMIT most
           ) counted)
    FROM unrouted u;
END;

-- Retention.

-- Positions follow the time of routing, so a channel ages from its first position onwards.
CREATE TABLE channel_retention (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    channel_id uuid NOT NULL,
    -- The positions up to here are past their retention. Those not removed are kept for someone.
    aged_through bigint NOT NULL DEFAULT 0,
    removed int8multirange NOT NULL DEFAULT '{}',
    -- No later position was routed before this, nor will be.
    fresh_since timestamptz NOT NULL DEFAULT now(),
    -- Set while any position is kept.
    review_at timestamptz,
    PRIMARY KEY (channel_id, tenant_id)
);
CREATE INDEX channel_retention_by_age ON channel_retention (fresh_since)
    WHERE fresh_since IS NOT NULL;
CREATE INDEX channel_retention_by_review ON channel_retention (review_at)
    WHERE review_at IS NOT NULL;

-- A trigger, so that the channels made by an older release during an upgrade have a row too.
CREATE FUNCTION open_channel_retention() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO channel_retention (tenant_id, channel_id) VALUES (NEW.tenant_id, NEW.channel_id);
    RETURN NULL;
END $$;
CREATE TRIGGER open_channel_retention AFTER INSERT ON channel_heads
FOR EACH ROW EXECUTE FUNCTION open_channel_retention();
INSERT INTO channel_retention (tenant_id, channel_id, fresh_since)
SELECT tenant_id, id, created_at FROM channels;

-- Set once an open ask has outlived its retention, so that its message is not looked at again.
ALTER TABLE asks ADD kept_in uuid, ADD kept_position bigint;
CREATE INDEX asks_kept ON asks (kept_in, tenant_id) WHERE kept_in IS NOT NULL AND NOT answered;
-- Deleting a message checks these foreign keys.
CREATE INDEX asks_by_message ON asks (message_id, tenant_id) WHERE message_id IS NOT NULL;
CREATE INDEX pins_by_message ON pins (message_id, tenant_id) WHERE message_id IS NOT NULL;
CREATE INDEX paused_posts_by_age ON paused_posts (paused_at) WHERE paused_at IS NOT NULL;

CREATE FUNCTION channels_due_for_retention(age interval, most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid) LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT due.tenant_id, due.channel_id
    FROM (
        (SELECT tenant_id, channel_id, fresh_since + age AS since FROM channel_retention
         WHERE fresh_since < now() - age ORDER BY fresh_since LIMIT most)
        UNION ALL
        (SELECT tenant_id, channel_id, review_at FROM channel_retention
         WHERE review_at <= now() ORDER BY review_at LIMIT most)
    ) due
    GROUP BY due.tenant_id, due.channel_id ORDER BY min(due.since) LIMIT most;
END;

-- Posts that were paused or set aside so long ago, and so have no position.
CREATE FUNCTION long_held_posts(age interval, most integer)
RETURNS TABLE (workspace_id uuid, channel_id uuid, message_id uuid)
LANGUAGE sql STABLE SECURITY DEFINER
BEGIN ATOMIC
    SELECT held.tenant_id, held.channel_id, held.message_id
    FROM (
        SELECT tenant_id, channel_id, message_id FROM paused_posts WHERE paused_at < now() - age
        UNION ALL
        SELECT tenant_id, channel_id, message_id FROM unrouted
        WHERE retry_at IS NOT NULL AND queued_at < now() - age
    ) held
    WHERE (SELECT true FROM pins WHERE message_id = held.message_id LIMIT 1) IS NULL
    LIMIT most;
END;
