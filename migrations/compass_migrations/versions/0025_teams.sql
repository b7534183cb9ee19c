SET LOCAL lock_timeout = '200ms';
SET LOCAL statement_timeout = '30s';

CREATE TABLE teams (
    tenant_id uuid NOT NULL DEFAULT current_tenant(),
    owner_id uuid NOT NULL,
    name text NOT NULL,
    -- `made` lists the facts that it brought about. `channels` and `schedules` have ids by key.
    record jsonb NOT NULL,
    PRIMARY KEY (owner_id, name, tenant_id)
);
