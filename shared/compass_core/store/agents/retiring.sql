-- name: LockChannelsOfAgent
SELECT id, name, purpose, anchor_id, is_tree, owner_id, is_private OR has_rules AS has_access_list
FROM channels
WHERE id = ANY (ARRAY(
    SELECT channel_id FROM channel_members WHERE account_id = :id::uuid
    UNION
    SELECT id FROM channels WHERE anchor_id = :id::uuid
))
ORDER BY id FOR NO KEY UPDATE;

-- name: HoldHeads
SELECT FROM channel_heads WHERE channel_id = ANY (:channel_ids::uuid[]) ORDER BY channel_id
FOR SHARE;

-- name: LockAgent
-- The strongest lock, so that nothing can come to refer to it meanwhile.
SELECT id, handle, owner_id, parent_id, moved_by_peer, home_channel_id FROM accounts
WHERE id = :id::uuid FOR UPDATE;

-- name: NameIsTaken
SELECT count(*) > 0 FROM channels WHERE anchor_id = :anchor_id::uuid AND name = :name::text;

-- name: Reanchor
UPDATE channels
SET anchor_id = :anchor_id::uuid, name = :name, folded_name = :folded_name::text,
    audience_id = CASE WHEN :anchor_id::uuid IS NOT NULL THEN audience_id END
WHERE id = :id::uuid;

-- name: PassOwnership
UPDATE channels SET owner_id = :owner_id::uuid WHERE id = :id::uuid;

-- name: RetireChannel
WITH listed AS (UPDATE channel_members SET retired = true WHERE channel_id = :id::uuid)
UPDATE channels SET purpose = 'retired', name = :name, dm_low_id = NULL, dm_high_id = NULL
WHERE id = :id::uuid;

-- name: PromoteReports
WITH moved AS (
    UPDATE accounts
    SET parent_id = :parent_id::uuid, moved_by_peer = moved_by_peer OR :by_peer::boolean,
        hop_budget = coalesce(hop_budget, (SELECT hop_budget FROM accounts WHERE id = :id::uuid))
    WHERE parent_id = :id::uuid
    RETURNING id
)
INSERT INTO pending_events (kind, subject_id) SELECT 'account_changed', id FROM moved
RETURNING subject_id;

-- name: LeaveChannels
WITH unsubscribed AS (DELETE FROM channel_subscriptions WHERE account_id = :id::uuid),
left_channels AS (DELETE FROM channel_members WHERE account_id = :id::uuid RETURNING channel_id)
INSERT INTO pending_events (kind, subject_id, detail)
SELECT 'channel_changed', channel_id, jsonb_build_object('removed_account_ids', ARRAY[:id::uuid])
FROM left_channels;

-- name: DropMail
WITH no_cursors AS (DELETE FROM cursors WHERE agent_id = :id::uuid RETURNING 1),
no_steers AS (DELETE FROM steers WHERE agent_id = :id::uuid RETURNING 1),
no_groups AS (DELETE FROM group_cursors WHERE agent_id = :id::uuid RETURNING 1),
no_offers AS (DELETE FROM offers WHERE agent_id = :id::uuid),
unparked AS (DELETE FROM retries WHERE agent_id = :id::uuid RETURNING agent_id, channel_id, position),
to_review AS ({{review_unparked_jobs}})
SELECT {{in_order_of_acks}};

-- name: DropReader
WITH no_reader AS (DELETE FROM readers WHERE agent_id = :id::uuid),
-- One that is being ended is left, since its ack is waiting for what DropMail has locked.
no_turn AS (
    DELETE FROM turns WHERE agent_id = (SELECT agent_id FROM turns WHERE agent_id = :id::uuid FOR UPDATE SKIP LOCKED)
),
no_notices AS (DELETE FROM due_notices WHERE tenant_id = current_tenant() AND agent_id = :id::uuid),
no_cancellation AS (DELETE FROM cancellations WHERE agent_id = :id::uuid),
no_depth AS (DELETE FROM depths WHERE agent_id = :id::uuid)
DELETE FROM presences WHERE agent_id = :id::uuid;

-- name: LockIdentity
-- Two workspaces that retire it at once must not each leave the handle to the other.
SELECT FROM identities WHERE id = :id::uuid FOR NO KEY UPDATE;

-- name: RetireAccount
WITH uncounted AS (UPDATE accounts SET agent_count = agent_count - 1 WHERE id = :owner_id::uuid),
no_grant AS (DELETE FROM grants WHERE agent_id = :id::uuid AND workspace_id = current_tenant()),
no_keys AS (
    DELETE FROM keys WHERE identity_id = :id::uuid AND workspace_id = current_tenant()
),
no_spawner AS (
    UPDATE identities SET spawner_id = NULL, spawned_in = NULL
    WHERE id = :id::uuid AND spawned_in = current_tenant()
)
UPDATE accounts
SET kind = 'retired', former_owner_id = owner_id, owner_id = NULL, parent_id = NULL,
    spawn_requested = NULL, spawn_approved = 0, spawned_count = 0, hop_budget = NULL, mentions_only = false,
    -- Retiring a flooder must not release what an operator holds back.
    paused = paused_by_operator, stays_paused = false
WHERE id = :id::uuid;

-- name: RetireIdentityIfUnplaced
WITH retired AS (
    UPDATE identities SET kind = 'retired', former_owner_id = owner_id, owner_id = NULL
    WHERE id = :id::uuid AND NOT agent_is_placed(id)
    RETURNING id
),
no_keys AS (DELETE FROM keys WHERE identity_id = (SELECT id FROM retired))
SELECT count(*) FROM retired;

-- name: IsAnywhere
SELECT agent_is_placed(:id::uuid);
