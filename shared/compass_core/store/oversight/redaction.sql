-- name: Redactable
-- The id of a copy that carried an edit stands for the message itself.
SELECT m.id, {{edit_copy_ids}}::text[] AS copy_ids,
       (SELECT handle FROM identities WHERE id = me.owner_id) AS callers_owner,
       :is_admin::boolean OR {{participates}} AS may_know_recipients
FROM {{me}},
     (SELECT * FROM messages WHERE id = (SELECT coalesce(
         (SELECT edited_id FROM edit_copies WHERE message_id = :id::uuid), :id::uuid
     )) OFFSET 0) m,
     LATERAL (SELECT * FROM channels WHERE id = m.channel_id OFFSET 0) c,
     LATERAL (SELECT * FROM accounts WHERE id = m.author_id OFFSET 0) author
WHERE :is_admin::boolean OR me.id IN (author.id, author.owner_id, author.former_owner_id)
   OR author.kind = 'system' AND me.id IN (c.dm_low_id, c.dm_high_id);

-- name: Recipients
-- Those that it was for, with access or without. A pin goes to all who follow its channel.
WITH l AS MATERIALIZED (SELECT * FROM channel_log WHERE message_id = :message_id::uuid),
followers AS (
    SELECT account_id AS id, owed_after FROM channel_members WHERE channel_id = :channel_id::uuid
    UNION ALL
    SELECT account_id, owed_after FROM channel_subscriptions WHERE channel_id = :channel_id::uuid
),
meant (id, is_steer) AS (
    SELECT f.id, false FROM followers f, l
    WHERE f.owed_after < l.position AND NOT (SELECT is_queue FROM channels WHERE id = :channel_id::uuid)
      AND (SELECT true FROM edit_copies WHERE message_id = :message_id::uuid) IS NULL
    UNION ALL
    SELECT unnest(worker_ids), false FROM jobs WHERE message_id = :message_id::uuid
    UNION ALL
    SELECT requester_id, false FROM requests
    WHERE message_id = :reply_to::uuid AND ARRAY[channel_id] = ARRAY[:channel_id::uuid]
    UNION ALL
    SELECT unnest((SELECT steered FROM mentions WHERE channel_id = l.channel_id AND position = l.position)), true
    FROM l
    UNION ALL
    SELECT gc.agent_id, true
    FROM l, LATERAL (SELECT * FROM group_steers WHERE channel_id = l.channel_id OFFSET 0) g,
         LATERAL (SELECT * FROM group_cursors WHERE channel_id = l.channel_id AND group_id = g.group_id OFFSET 0) gc
    WHERE g.positions @> l.position AND gc.member_at @> l.position
    UNION ALL
    SELECT f.id, NULL FROM followers f
    WHERE f.owed_after IS NOT NULL
      AND (SELECT true FROM pins WHERE channel_id = :channel_id::uuid AND message_id = :message_id::uuid)
)
SELECT a.id, coalesce(a.owner_id, a.former_owner_id) AS owner_id, {{agent_name}} AS name,
       {{is_connected}} OR agent.is_steer IS NULL AS may_be_handed,
       agent.is_steer IS NOT NULL AND (
           {{is_owed}} IS NOT TRUE AND (
               SELECT positions @> l.position FROM missed_mail
               WHERE channel_id = l.channel_id AND span = l.position / 1024 AND agent_id = a.id
           ) IS NOT TRUE
           OR (SELECT true FROM retries WHERE agent_id = a.id AND channel_id = l.channel_id AND position = l.position)
           OR (SELECT l.message_id = ANY (taken) FROM turns WHERE agent_id = a.id)
           OR (SELECT l.position <= CASE WHEN agent.is_steer THEN steers_through ELSE delivers_through END
               FROM offers WHERE agent_id = a.id AND channel_id = l.channel_id)
       ) AS was_handed
FROM l, (SELECT id, bool_or(is_steer) AS is_steer FROM meant GROUP BY id) agent,
     LATERAL (SELECT * FROM accounts WHERE id = agent.id OFFSET 0) a
WHERE a.kind IN ('agent', 'retired') AND a.id <> (SELECT author_id FROM messages WHERE id = :message_id::uuid);

-- name: Positions
SELECT position FROM channel_log WHERE message_id = :message_id::uuid;

-- name: RemoveTraces
-- All that is made from its words, and the errors of those who had it, which may quote them.
WITH {{concerned_agents}},
unsearchable AS (UPDATE messages SET words = '', request_hash = NULL WHERE id = :message_id::uuid),
unasked AS (DELETE FROM asks WHERE message_id = :message_id::uuid),
unmentioned AS (
    UPDATE mentions SET unresolved = '{}' WHERE channel_id = :channel_id::uuid AND position = ANY (:positions::bigint[])
),
requested AS (UPDATE requests SET reason = '' WHERE message_id = :message_id::uuid),
dealt AS (UPDATE jobs SET error = left(error, 0) WHERE message_id = :message_id::uuid RETURNING worker_ids),
blamed AS (
    UPDATE turns SET job_error = left(job_error, 0)
    WHERE agent_id = ANY (ARRAY(SELECT unnest(worker_ids) FROM dealt))
)
UPDATE retries SET error = left(error, 0), reason = CASE WHEN cancelled THEN reason ELSE left(reason, 0) END
WHERE channel_id = :channel_id::uuid AND position = ANY (:positions::bigint[]) AND agent_id = ANY (ARRAY(TABLE concerned));

-- name: AnswerTo
-- Nothing points from an ask to its answer, so it is known by the ask's encoded id.
SELECT later.id
FROM (SELECT channel_id, seq FROM messages WHERE id = :id::uuid OFFSET 0) m, LATERAL (
    SELECT id FROM messages
    WHERE channel_id = m.channel_id AND seq > m.seq AND position(:ask::bytea IN body) > 0
      AND (SELECT true FROM edit_copies WHERE message_id = messages.id) IS NULL
    ORDER BY seq LIMIT 1
) later;

-- name: MessageOfAsk
SELECT message_id FROM asks WHERE id = :id::uuid;

-- name: NoticesWithQuotes
SELECT later.id
FROM unnest(:owner_ids::uuid[]) AS owner (id), LATERAL (
    SELECT id FROM messages
    WHERE channel_id = (
              SELECT id FROM channels
              WHERE dm_low_id = least(owner.id, :system_id::uuid) AND dm_high_id = greatest(owner.id, :system_id::uuid)
          )
      AND seq > (SELECT seq FROM messages WHERE id = :id::uuid)
      AND ARRAY[author_id] = ARRAY[:system_id::uuid] AND position(:start::bytea IN body) > 0
    OFFSET 0
) later;
