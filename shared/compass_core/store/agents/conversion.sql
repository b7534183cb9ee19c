-- name: StoreParticipants
-- Cursors are keyed by agent and channel alone, so those of the participants stay as they are.
WITH RECURSIVE asked_channels (id) AS (SELECT :id::uuid),
{{descent}}
INSERT INTO channel_members (channel_id, account_id, is_agent, subscribed, owed_after)
SELECT p.channel_id, p.account_id, p.is_agent, p.subscribed,
       (SELECT owed_after FROM channel_subscriptions
        WHERE channel_id = p.channel_id AND account_id = p.account_id)
FROM participants p;

-- name: DropOverrides
-- Returns the accounts whose rows were inert.
WITH dropped AS (
    DELETE FROM channel_subscriptions WHERE channel_id = :id::uuid RETURNING account_id
)
SELECT d.account_id FROM dropped d
WHERE (SELECT count(*) = 0 FROM channel_members
       WHERE channel_id = :id::uuid AND account_id = d.account_id);

-- name: MakeExplicit
UPDATE channels SET is_tree = false WHERE id = :id::uuid;

-- name: MoveToSharedGroup
UPDATE channels SET anchor_id = NULL, group_id = :group_id::uuid, audience_id = tenant_id
WHERE id = :id::uuid;
