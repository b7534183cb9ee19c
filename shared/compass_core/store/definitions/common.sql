-- Definitions shared by the store's statements, which include one by its name in double braces.
--
-- Throughout the store, `LATERAL (... OFFSET 0)` pins a join to one index probe for each outer
-- row, whatever the statistics say. Both walks use UNION, so they end on cyclic rows.

-- name: access_rule
-- 'deny', 'read' or null: what the access list of a `channels` row `c` says of the account `me.id`.
CASE WHEN c.has_rules THEN channel_rule(c.id, me.id) END

-- name: is_denied
-- Every definition of participating and of seeing goes through this.
(({{access_rule}} = 'deny') IS TRUE)

-- name: trees_of_anchor
-- The TREE channels on `anchor.id`. The order tips the planner to the index that has no others.
SELECT * FROM channels WHERE anchor_id = anchor.id AND is_tree ORDER BY tenant_id OFFSET 0

-- name: descent
-- Who participates in some channels. Needs `WITH RECURSIVE asked_channels (id)`; defines
-- `participants (channel_id, account_id, is_agent, subscribed, swept)`, where swept means that
-- the channel is in that agent's sweep set.
levels (channel_id, account_ids) AS (
    SELECT c.id, ARRAY[c.anchor_id]
    FROM asked_channels asked,
         LATERAL (SELECT id, anchor_id FROM channels WHERE id = asked.id AND is_tree OFFSET 0) c
    UNION
    -- One scan for each level, which is far cheaper than a probe for each agent.
    SELECT channel_id, ARRAY(SELECT id FROM accounts WHERE parent_id = ANY (levels.account_ids))
    FROM levels WHERE account_ids <> '{}'
),
subtree (channel_id, account_id) AS (SELECT channel_id, unnest(account_ids) FROM levels),
derived (channel_id, account_id, is_agent) AS (
    SELECT channel_id, account_id, true FROM subtree
    UNION ALL
    SELECT c.id, (SELECT owner_id FROM accounts WHERE id = c.anchor_id), false
    FROM asked_channels asked,
         LATERAL (SELECT id, anchor_id FROM channels WHERE id = asked.id AND is_tree OFFSET 0) c
),
placed (channel_id, account_id, is_agent, subscribed, swept) AS (
    SELECT m.channel_id, m.account_id, m.is_agent, m.subscribed, m.owed_after IS NOT NULL
    FROM asked_channels asked,
         LATERAL (SELECT * FROM channel_members WHERE channel_id = asked.id OFFSET 0) m
    UNION ALL
    SELECT d.channel_id, d.account_id, d.is_agent,
           coalesce(s.subscribed, false), s.owed_after IS NOT NULL
    FROM derived d
    LEFT JOIN LATERAL (
        SELECT subscribed, owed_after FROM channel_subscriptions
        WHERE channel_id = d.channel_id AND account_id = d.account_id OFFSET 0
    ) s ON true
),
participants AS (
    SELECT p.*
    FROM placed p, LATERAL (SELECT p.account_id) me (id), LATERAL (
        SELECT p.channel_id, p.channel_id = ANY (ARRAY(
            SELECT id FROM asked_channels asked WHERE (SELECT has_rules FROM channels WHERE id = asked.id)
        ))
    ) c (id, has_rules)
    WHERE NOT {{is_denied}}
)

-- name: ascent
-- Where some accounts participate. Needs `WITH RECURSIVE asked_accounts (id)`; defines
-- `participations (account_id, channel_id, owed_after)`, where owed_after is not null if the
-- channel is in that agent's sweep set.
ancestry (account_id, ancestor_id) AS (
    SELECT id, id FROM asked_accounts
    UNION
    SELECT a.account_id, up.parent_id
    FROM ancestry a,
         LATERAL (SELECT parent_id FROM accounts WHERE id = a.ancestor_id OFFSET 0) up
    WHERE up.parent_id IS NOT NULL
),
anchors (account_id, anchor_id) AS (
    SELECT account_id, ancestor_id FROM ancestry
    UNION ALL
    SELECT asked.id, owned.id
    FROM asked_accounts asked,
         LATERAL (SELECT id FROM accounts WHERE owner_id = asked.id OFFSET 0) owned
),
places (account_id, channel_id, owed_after) AS (
    SELECT m.account_id, m.channel_id, m.owed_after
    FROM asked_accounts asked,
         LATERAL (SELECT * FROM channel_members WHERE account_id = asked.id OFFSET 0) m
    UNION ALL
    SELECT a.account_id, c.id,
           (SELECT owed_after FROM channel_subscriptions
            WHERE channel_id = c.id AND account_id = a.account_id)
    FROM anchors a,
         LATERAL (SELECT a.anchor_id AS id) anchor, LATERAL ({{trees_of_anchor}}) c
),
participations AS (
    SELECT p.*
    FROM places p, LATERAL (SELECT p.account_id) me (id), LATERAL (
        SELECT p.channel_id,
               CASE WHEN (SELECT true FROM channel_rules WHERE tenant_id = current_tenant() LIMIT 1)
                    THEN (SELECT has_rules FROM channels WHERE id = p.channel_id) END
    ) c (id, has_rules)
    WHERE NOT {{is_denied}}
)

-- name: participates
-- The ascent for one pair, as a condition on a `channels` row `c` and an `accounts` row `me`.
-- It costs the depth of the tree at most, and an EXPLICIT channel never starts the walk.
CASE
    WHEN {{is_denied}} THEN false
    WHEN NOT c.is_tree THEN (
        SELECT count(*) > 0 FROM channel_members WHERE channel_id = c.id AND account_id = me.id
    )
    WHEN me.kind <> 'agent' THEN me.id = (SELECT owner_id FROM accounts WHERE id = c.anchor_id)
    ELSE EXISTS (
        WITH RECURSIVE chain (id) AS (
            SELECT me.id
            UNION
            SELECT (SELECT parent_id FROM accounts WHERE id = chain.id)
            FROM chain WHERE chain.id IS NOT NULL
        )
        SELECT FROM chain WHERE chain.id = c.anchor_id
    )
END

-- name: author_columns
-- Of an `accounts` row `author`, as one array.
ARRAY[handle, kind, (
    SELECT handle FROM identities WHERE id = coalesce(author.owner_id, author.former_owner_id)
)]

-- name: agent_name
-- `owner/name`, of an `accounts` row `a`.
concat((SELECT handle FROM identities WHERE id = coalesce(a.owner_id, a.former_owner_id)), '/', a.handle)

-- name: notifier_columns
-- A row of `notifiers`, which `webhook_targets` can then read as it does one of `webhooks`.
notifiers.*, notifiers.id AS agent_id, '' AS url

-- name: message_columns
-- What `messages.to_message` needs, from a `messages` row `m`.
m.id, m.channel_id, m.topic_id, m.author_id, m.body,
(extract(epoch FROM m.created_at) * 1000)::float8 AS at_unix_ms,
(SELECT {{author_columns}} FROM accounts author WHERE id = m.author_id) AS author,
(SELECT true FROM streaming_posts WHERE author_id = m.author_id AND message_id = m.id) AS streaming

-- name: edit_copy_ids
-- The messages that carried edits of the message `m.id` to newly mentioned agents.
ARRAY(SELECT message_id FROM edit_copies WHERE edited_id = m.id)

-- name: sent_positions
-- Rows of `channel_log`: those of the message `:edited_id` and of its copies.
SELECT l.channel_id, l.position
FROM (SELECT :edited_id::uuid AS id) m, unnest(m.id || {{edit_copy_ids}}) AS sent (id),
     LATERAL (SELECT * FROM channel_log WHERE message_id = sent.id OFFSET 0) l

-- name: names_that_steered
-- The mentions by which those have steered anybody.
SELECT unnest((SELECT resolved FROM mentions WHERE channel_id = e.channel_id AND position = e.position))
FROM ({{sent_positions}}) e

-- name: is_listed
-- Whether history shows the message `m.id`.
((SELECT true FROM edit_copies WHERE message_id = m.id) IS NULL)

-- name: began_before_post
-- Whether a row of `turns` is the turn in which the `streaming_posts` row `s` was begun.
began_at <= (SELECT created_at FROM messages WHERE id = s.message_id)

-- name: mark_ended_posts
-- For `ended (message_id)`, which stream no longer: adds `:mark` to their bodies, and tells watchers.
-- With `:is_void`, the work will be done again, and may use the same request id.
marked AS (
    UPDATE messages
    SET body = body || :mark::bytea,
        client_request_id = CASE WHEN NOT :is_void::boolean THEN client_request_id END
    WHERE :mark::bytea <> '' AND id = ANY (ARRAY(SELECT message_id FROM ended))
),
event AS (
    INSERT INTO pending_events (kind, subject_id) SELECT 'message_updated', message_id FROM ended
)

-- name: messages_that_fit
-- From `page`, which is `messages` rows with an `ordinal`: the first ones, up to `most_bytes`.
SELECT {{message_columns}}
FROM (SELECT *, sum(octet_length(body)) OVER (ORDER BY ordinal) AS bytes_so_far FROM page) m
WHERE m.bytes_so_far <= :most_bytes::bigint
ORDER BY m.ordinal

-- name: spawners
-- Needs `WITH RECURSIVE asked (id, workspace_id)`; defines `spawners (id, distance)`: that agent,
-- the one that spawned it there, and so on up.
spawners (id, distance) AS (
    SELECT id, 0 FROM asked
    UNION ALL
    SELECT up.spawner_id, s.distance + 1
    FROM spawners s,
         LATERAL (SELECT spawner_id, spawned_in FROM identities WHERE id = s.id OFFSET 0) up
    WHERE up.spawner_id IS NOT NULL AND up.spawned_in = (SELECT workspace_id FROM asked)
)

-- name: granted_level
-- What a `grants` row `g` of an `identities` row `i` comes to: for a spawned agent the lowest
-- level among it and its spawners, or null if one of those is suspended or has no grant.
CASE WHEN i.spawner_id IS NULL OR i.spawned_in <> g.workspace_id THEN g.level ELSE (
    WITH RECURSIVE asked (id, workspace_id) AS (SELECT i.spawner_id, g.workspace_id),
    {{spawners}}
    SELECT CASE WHEN count(held.level) = count(*) THEN least(g.level, min(held.level)) END
    FROM spawners s
    LEFT JOIN LATERAL (
        SELECT level FROM grants
        WHERE agent_id = s.id AND workspace_id = g.workspace_id
          AND (SELECT suspended_at IS NULL FROM identities WHERE id = s.id)
        OFFSET 0
    ) held ON true
) END

-- name: allowance_columns
-- The fields of a SpawnAllowance, from an `accounts` row `a`.
a.id AS agent_account_id, a.handle AS agent_handle,
(SELECT handle FROM accounts WHERE id = a.owner_id) AS owner_handle,
coalesce(a.spawn_requested, 0) AS requested, a.spawn_approved AS approved, a.spawned_count AS live

-- name: member_role
-- The role in force for a `memberships` row `m`: the higher of it and that in the organization.
(SELECT CASE WHEN 'owner' IN (m.role, above.role) THEN 'owner'
             WHEN 'admin' IN (m.role, above.role) THEN 'admin' ELSE 'member' END
 FROM (SELECT (
     SELECT role FROM organization_members
     WHERE user_id = m.user_id
       AND organization_id = (SELECT organization_id FROM workspaces WHERE id = m.workspace_id)
 ) AS role OFFSET 0) above)

-- name: is_pending
-- Whether the person of a row `m` with a `user_id` has yet to redeem their invite.
((SELECT id FROM keys WHERE identity_id = m.user_id LIMIT 1) IS NULL)

-- name: key_columns
-- What `keys.to_key` needs, from a `keys` row `k`.
k.id, k.prefix, k.created_at, k.expires_at, k.revoked_at, k.last_used_at, k.parent_key_id,
k.is_temporary

-- name: reach
-- The workspaces that an `identities` row `i` may enter, as (workspace_id, level, entered_at).
-- An agent needs a grant, and its owner must still be a member.
SELECT m.workspace_id, {{member_role}} AS level, m.entered_at
FROM memberships m WHERE m.user_id = i.id
UNION ALL
SELECT i.service_of, 'write', i.created_at WHERE i.service_of IS NOT NULL
UNION ALL
SELECT g.workspace_id, granted.level, g.entered_at
FROM grants g,
     LATERAL (SELECT {{granted_level}} AS level OFFSET 0) granted,
     LATERAL (
         SELECT FROM memberships WHERE user_id = i.owner_id AND workspace_id = g.workspace_id
         OFFSET 0
     ) owner_is_member
WHERE g.agent_id = i.id AND granted.level IS NOT NULL

-- name: has_grant
-- Whether the agent of an `accounts` row `me` has a grant in its workspace.
(SELECT count(*) > 0 FROM grants WHERE agent_id = me.id AND workspace_id = me.tenant_id)

-- name: access_version
(SELECT version FROM access_versions WHERE workspace_id = current_tenant())

-- name: access_stamp
-- It changes with the access version, and when a restore may have undone what gave access.
(SELECT database_incarnation() || '/' || {{access_version}})

-- name: add_asks
INSERT INTO asks (id, message_id, asker_id)
SELECT unnest(:added::uuid[]), :message_id::uuid, :caller_id::uuid

-- name: me
-- The caller's account, as the `me` that other definitions need.
(SELECT * FROM accounts WHERE id = :caller_id::uuid OFFSET 0) me

-- name: is_hidden
-- Whether the access list of a `channels` row `c` hides it from the `accounts` row `me`.
CASE WHEN c.is_private
     THEN ({{participates}} OR me.id = (SELECT owner_id FROM accounts WHERE id = c.anchor_id)) IS NOT TRUE
     ELSE {{is_denied}} END

-- name: is_in_span
(NOT {{is_hidden}} AND (span.archived_too OR NOT c.is_archived))

-- name: visible_channels
-- Who may see a channel that is not hidden: its members and its audience, which covers every TREE
-- participant. Yields the ids that an `accounts` row `me` sees within a `span (low, high, most,
-- retired_too, archived_too)`. The first `most` of them are all there, unsorted and perhaps twice.
(SELECT channel_id AS id FROM channel_members m
 WHERE span.retired_too AND account_id = me.id AND channel_id BETWEEN span.low AND span.high
   AND (SELECT {{is_in_span}} FROM channels c WHERE id = m.channel_id)
 ORDER BY channel_id LIMIT span.most)
UNION ALL
(SELECT channel_id FROM channel_members m
 WHERE NOT span.retired_too AND NOT retired
   AND account_id = me.id AND channel_id BETWEEN span.low AND span.high
   AND (SELECT {{is_in_span}} FROM channels c WHERE id = m.channel_id)
 ORDER BY channel_id LIMIT span.most)
UNION ALL
SELECT seen.id
FROM (VALUES (coalesce(me.owner_id, me.id)), (me.tenant_id)) AS audience (id),
     LATERAL (
         SELECT id FROM channels c
         WHERE audience_id = audience.id AND id BETWEEN span.low AND span.high AND {{is_in_span}}
         ORDER BY id LIMIT span.most
     ) seen

-- name: sees_channel
-- The same for one pair, as a condition on a `channels` row `c` and an `accounts` row `me`.
CASE WHEN c.audience_id IN (coalesce(me.owner_id, me.id), me.tenant_id)
       OR (SELECT count(*) > 0 FROM channel_members WHERE channel_id = c.id AND account_id = me.id)
     THEN NOT {{is_hidden}} ELSE false END

-- name: sees_account
-- Whether the `accounts` row `me` sees the `accounts` row `a`. A TREE channel never spans two
-- owners, so only stored members can add anyone.
CASE
    WHEN a.kind IN ('user', 'removed') OR coalesce(me.owner_id, me.id) IN (a.owner_id, a.former_owner_id)
        THEN true
    ELSE EXISTS (
        SELECT FROM (SELECT channel_id FROM channel_members WHERE account_id = a.id OFFSET 0) theirs,
        LATERAL (
            SELECT FROM channel_members WHERE channel_id = theirs.channel_id AND account_id = me.id
            OFFSET 0
        ) mine
        OFFSET 0
    )
END

-- name: sees_group
-- Whether the `accounts` row `me` sees the `channel_groups` row `g`.
(g.is_shared OR g.owner_id = coalesce(me.owner_id, me.id))

-- name: account_columns
-- What `accounts.to_account` needs, from an `accounts` row `a`.
a.id, a.kind, a.handle, coalesce(a.owner_id, a.former_owner_id) AS owner_id, a.parent_id, a.role,
a.home_channel_id, a.paused, a.hop_budget, a.mentions_only,
(SELECT display_name FROM identities WHERE id = a.id) AS display_name,
CASE WHEN a.kind = 'user' THEN (
    SELECT {{member_role}} <> 'member'
    FROM memberships m WHERE m.user_id = a.id AND m.workspace_id = a.tenant_id
) END AS is_admin

-- name: in_snapshot
-- Whether a `messages` row `m` existed at the event that `events.snapshot_bound` gave. One that
-- is missing from the log is either not numbered yet, or so old that its event was pruned.
(:snapshot_seq::bigint = 0 OR coalesce(
    (SELECT seq FROM events WHERE subject_id = m.id AND kind = 'message_posted')
        <= :snapshot_seq::bigint,
    m.id NOT IN (SELECT subject_id FROM pending_events
                 WHERE tenant_id = current_tenant() AND kind = 'message_posted')
))

-- name: seconds_so_far
-- For a statement that shares its round trip, so that its caller cannot time it.
date_part('epoch', clock_timestamp() - statement_timestamp())

-- name: encoded_columns
-- What `encoded_messages.encode_row` needs, from a `messages` row `m` with `queued_at`, besides its position.
{{message_columns}}, date_part('epoch', m.queued_at) AS queued_at, {{access_version}} AS access_version,
(SELECT name FROM channels WHERE id = m.channel_id) AS channel_name,
(SELECT name FROM topics WHERE id = m.topic_id) AS topic_name

-- name: turn_changes
-- The parameter `changes` as a `change` row for each operation and a `turn` row for each agent.
json_to_recordset(:changes::json) AS change (
    agent_ids uuid[], turn_ids uuid[], epochs bigint[], taken uuid[], is_handed boolean,
    lease_seconds integer
),
unnest(change.agent_ids, change.turn_ids, change.epochs) AS turn (agent_id, id, epoch)

-- name: taken_if_owed
-- Of the messages that a `change` names, those that the agent of the `turn` is owed.
CASE WHEN change.is_handed THEN change.taken ELSE ARRAY(
    SELECT l.message_id
    FROM (SELECT turn.agent_id AS id) agent, unnest(change.taken) AS named (id),
         LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
    WHERE {{is_owed}} ORDER BY 1
) END

-- name: turn_to_end
-- Of a `turns` row. `ends` has each agent's turn id, and its index in `acks`.
agent_id = ANY (:agent_ids::uuid[])
AND id = (:ends::jsonb -> agent_id::text ->> 0)::uuid AND outcome IS NULL

-- name: ends_plainly
-- Whether that turn acks just what it took, and its agent has no failure to make up for.
(failures = 0 AND credit = 0
 AND taken = (:acks::text[])[(:ends::jsonb -> agent_id::text ->> 1)::integer]::uuid[])

-- name: is_connected
-- Whether the agent `a.id` is listening or polling.
((greatest((SELECT polling_until FROM presences WHERE agent_id = a.id), (
    SELECT alive_until FROM api_nodes WHERE id = (SELECT node_id FROM readers WHERE agent_id = a.id)
)) > now()) IS TRUE)

-- name: presence_now
-- That of the agent `a.id`. Its row of `presences` has what the event log said last.
CASE
    WHEN (SELECT outcome IS NULL FROM turns WHERE agent_id = a.id) THEN CASE
        WHEN (SELECT on_stream FROM turns WHERE agent_id = a.id) AND NOT {{is_connected}}
        THEN 'disconnected' ELSE 'working'
    END
    WHEN NOT {{is_connected}} THEN 'offline'
    WHEN (SELECT true FROM asks WHERE asker_id = a.id AND NOT answered LIMIT 1) THEN 'waiting'
    ELSE 'idle'
END

-- name: recorded_presence
-- Of a `presences` row `p`.
CASE WHEN p.is_cut_off AND p.state = 'working' THEN 'disconnected' ELSE p.state END

-- name: record_presence_events
-- For `changed`, which is rows of `presences`. Presence is fleeting, so the event holds its value.
INSERT INTO pending_events (kind, subject_id, detail)
SELECT 'agent_presence_changed', agent_id,
       jsonb_build_object('state', state, 'activity', activity, 'presence', {{recorded_presence}})
FROM changed p

-- name: below_roots
-- Needs `WITH RECURSIVE roots (id)`; defines `below (id)`: those agents and their subtrees.
below (id) AS (
    SELECT id FROM roots
    UNION
    SELECT child.id
    FROM below, LATERAL (SELECT id FROM accounts WHERE parent_id = below.id OFFSET 0) child
)

-- name: roster_columns
-- What `roster` needs, from an `accounts` row `a` and a `presences` row `p`.
a.id, a.handle, a.parent_id, (SELECT display_name FROM identities WHERE id = a.id),
coalesce({{recorded_presence}}, 'offline') AS recorded_state, {{presence_now}} AS state, p.activity,
(extract(epoch FROM p.activity_at) * 1000)::bigint AS activity_at_unix_ms

-- name: activity_columns
-- What a list of activity needs, from an `activity` row `a`.
a.id, a.agent_id, a.operation, a.outcome, a.status, a.count AS times, a.at,
(SELECT handle FROM identities WHERE id = a.agent_id) AS agent_handle,
(SELECT handle FROM identities WHERE id = a.owner_id) AS owner_handle

-- name: group_path
-- The names from the top down to a `channel_groups` row `g`, joined by slashes.
(WITH RECURSIVE up (parent_id, path) AS (
    SELECT g.parent_id, g.name
    UNION ALL
    SELECT p.parent_id, p.name || '/' || up.path
    FROM up, LATERAL (SELECT * FROM channel_groups WHERE id = up.parent_id OFFSET 0) p
) SELECT path FROM up WHERE parent_id IS NULL)

-- name: grant_list
-- Gathers `grants` rows `g` as (workspace, level, who granted it).
json_agg(json_build_array(
    (SELECT slug FROM workspaces WHERE id = g.workspace_id), g.level,
    (SELECT handle FROM identities WHERE id = g.granted_by)
) ORDER BY g.entered_at)

-- name: fleet_agent_columns
-- What a FleetAgent needs, from an `accounts` row `a`.
a.id, a.handle, (SELECT handle FROM identities WHERE id = a.owner_id) AS owner_handle, a.paused,
a.paused_by_operator
