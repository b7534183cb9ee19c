SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

CREATE TABLE notifiers (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    id uuid NOT NULL,
    user_id uuid NOT NULL,
    -- Of 'ask', 'mention', 'parked', 'held' and 'limit'.
    kinds text[] NOT NULL,
    -- Its URL and secret.
    encrypted bytea NOT NULL,
    -- The call that has yet to be accepted, and how often it was tried.
    call_id uuid,
    attempts integer NOT NULL DEFAULT 0,
    next_attempt_at timestamptz NOT NULL DEFAULT now(),
    last_attempt_at timestamptz,
    outcome smallint,
    http_status smallint,
    PRIMARY KEY (tenant_id, id)
);

-- What has yet to be told. It holds no text, which is read when the call is made.
CREATE TABLE notifications (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    notifier_id uuid NOT NULL,
    message_id uuid NOT NULL,
    kind text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    is_in_call boolean NOT NULL DEFAULT false,
    PRIMARY KEY (notifier_id, message_id, tenant_id)
);

CREATE FUNCTION notifiers_due(gather interval, most integer) RETURNS TABLE (workspace_id uuid, id uuid)
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT n.tenant_id, n.id FROM notifiers n
    WHERE n.next_attempt_at <= now()
      AND (SELECT at FROM notifications WHERE notifier_id = n.id ORDER BY message_id LIMIT 1) <= now() - gather
    ORDER BY row_number() OVER (PARTITION BY n.tenant_id ORDER BY n.next_attempt_at) LIMIT most;
END;

CREATE FUNCTION workspaces_with_notifiers() RETURNS SETOF uuid
LANGUAGE sql STABLE SECURITY DEFINER SET enable_seqscan = on
BEGIN ATOMIC
    SELECT DISTINCT tenant_id FROM notifiers;
END;
