-- name: ChannelAgentMembers
WITH RECURSIVE asked_channels (id) AS (SELECT :channel_id::uuid),
{{descent}}
SELECT a.id, a.handle, a.parent_id
FROM participants p,
     LATERAL (SELECT id, handle, parent_id FROM accounts WHERE id = p.account_id OFFSET 0) a
WHERE p.is_agent;

-- name: MeantAgents
-- With a channel, only those that participate in it.
SELECT asked.author_id, asked.mention, me.id, {{access_stamp}} AS access_stamp, {{seconds_so_far}} AS seconds
FROM unnest(:author_ids::uuid[], :mentions::text[]) AS asked (author_id, mention),
     LATERAL (SELECT * FROM accounts WHERE id = asked.author_id OFFSET 0) author,
     LATERAL (
         SELECT split_part(asked.mention, '/', -1) AS handle,
                CASE WHEN strpos(asked.mention, '/') = 0 THEN coalesce(author.owner_id, author.id)
                ELSE (
                    SELECT id FROM identities
                    WHERE kind = 'user' AND handle = split_part(asked.mention, '/', 1)
                ) END AS owner_id
         OFFSET 0
     ) named,
     LATERAL (
         SELECT id, kind FROM accounts
         WHERE id = CASE WHEN asked.mention = 'parent' THEN author.parent_id ELSE (
             SELECT id FROM accounts WHERE owner_id = named.owner_id AND handle = named.handle
         ) END
         OFFSET 0
     ) me
WHERE :channel_id::uuid IS NULL OR (SELECT {{participates}} FROM channels c WHERE id = :channel_id::uuid);

-- name: RecordSteers
WITH recorded AS (
    INSERT INTO mentions (channel_id, position, steered, resolved, unresolved)
    SELECT :channel_id::uuid, * FROM json_to_recordset(:mentions::json)
        AS mentioned (position bigint, steered uuid[], resolved text[], unresolved text[])
    RETURNING *
)
INSERT INTO steers (agent_id, channel_id, position)
SELECT unnest(steered), channel_id, position FROM recorded;

-- name: NamedBefore
{{names_that_steered}};

-- name: SteeredBefore
-- By a message, or by a copy that carried an edit of it.
WITH earlier AS MATERIALIZED ({{sent_positions}})
SELECT unnest((SELECT steered FROM mentions WHERE channel_id = e.channel_id AND position = e.position))
FROM earlier e
UNION
SELECT gc.agent_id
FROM earlier e, LATERAL (SELECT id, author_id FROM messages WHERE id = :edited_id::uuid OFFSET 0) m,
     LATERAL (
         SELECT group_id FROM group_steers
         WHERE channel_id = e.channel_id AND group_id = ANY (ARRAY[e.channel_id, m.author_id])
           AND span = e.position / 1024 AND positions @> e.position OFFSET 0
     ) g,
     LATERAL (
         SELECT agent_id FROM group_cursors
         WHERE channel_id = e.channel_id AND group_id = g.group_id AND member_at @> e.position OFFSET 0
     ) gc;
