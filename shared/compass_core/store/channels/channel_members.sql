-- The statements that write rely on the lock on the channel's row, and return whom they changed.

-- name: AddMembers
INSERT INTO channel_members (channel_id, account_id, is_agent)
SELECT :channel_id::uuid, asked.id, (SELECT kind = 'agent' FROM accounts WHERE id = asked.id)
FROM unnest(:account_ids::uuid[]) AS asked (id)
ON CONFLICT DO NOTHING
RETURNING account_id;

-- name: RemoveMembers
DELETE FROM channel_members
WHERE channel_id = :channel_id::uuid AND account_id = ANY (:account_ids::uuid[])
RETURNING account_id;

-- name: SetMembersSubscribed
-- Every row is there already. As an upsert, each is found by one probe of the primary key.
INSERT INTO channel_members AS m (channel_id, account_id, is_agent, subscribed)
SELECT :channel_id::uuid, asked.id, (SELECT kind = 'agent' FROM accounts WHERE id = asked.id),
       asked.subscribed
FROM unnest(:account_ids::uuid[], :subscribed::boolean[]) AS asked (id, subscribed)
ON CONFLICT (channel_id, account_id, tenant_id) DO UPDATE SET subscribed = excluded.subscribed
WHERE m.subscribed <> excluded.subscribed
RETURNING account_id;

-- name: SetOverrides
INSERT INTO channel_subscriptions (channel_id, account_id, subscribed)
SELECT :channel_id::uuid, asked.id, asked.subscribed
FROM unnest(:account_ids::uuid[], :subscribed::boolean[]) AS asked (id, subscribed)
WHERE asked.subscribed <> coalesce(
    (SELECT subscribed FROM channel_subscriptions
     WHERE channel_id = :channel_id::uuid AND account_id = asked.id),
    false
)
ON CONFLICT (channel_id, account_id, tenant_id) DO UPDATE SET subscribed = excluded.subscribed
RETURNING account_id;

-- name: ParticipantsAmong
SELECT me.id
FROM (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c,
     unnest(:account_ids::uuid[]) AS asked (id),
     LATERAL (SELECT * FROM accounts WHERE id = asked.id OFFSET 0) me
WHERE {{participates}};

-- name: DeniedAmong
SELECT me.id
FROM (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c, unnest(:account_ids::uuid[]) AS me (id)
WHERE {{is_denied}};

-- name: ResidentsAmong
-- The agent whose home this is, and its user.
SELECT resident.id
FROM (SELECT account_id FROM channel_members WHERE channel_id = :channel_id::uuid OFFSET 0) m,
     LATERAL (SELECT * FROM accounts WHERE id = m.account_id OFFSET 0) a,
     LATERAL (VALUES (a.id), (a.owner_id)) AS resident (id)
WHERE a.home_channel_id = :channel_id::uuid AND resident.id = ANY (:account_ids::uuid[]);

-- name: UsersOfStayingAgents
-- Of the accounts to be removed. Members are read only if a user is among those.
WITH leaving AS MATERIALIZED (
    SELECT asked.id, (SELECT kind = 'user' FROM accounts WHERE id = asked.id) AS is_user
    FROM unnest(:account_ids::uuid[]) AS asked (id)
)
SELECT id FROM leaving WHERE is_user
INTERSECT
SELECT (SELECT owner_id FROM accounts WHERE id = m.account_id)
FROM (SELECT account_id FROM channel_members WHERE channel_id = :channel_id::uuid OFFSET 0) m
WHERE (SELECT bool_or(is_user) FROM leaving) AND m.account_id NOT IN (SELECT id FROM leaving);

-- name: ConvertDm
-- Returns the pair, from the row as it was.
WITH converted AS (
    UPDATE channels
    SET name = :name, folded_name = :folded_name::text, purpose = 'ordinary', group_id = NULL,
        mandatory = false, dm_low_id = NULL, dm_high_id = NULL
    WHERE id = :channel_id::uuid
)
SELECT unnest(ARRAY[dm_low_id, dm_high_id]) FROM channels WHERE id = :channel_id::uuid;
