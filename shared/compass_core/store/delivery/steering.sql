-- name: ChannelAgentMembers
WITH RECURSIVE asked_channels (id) AS (SELECT :channel_id::uuid),
{{descent}}
SELECT a.id, a.handle, a.parent_id
FROM participants p,
     LATERAL (SELECT id, handle, parent_id FROM accounts WHERE id = p.account_id OFFSET 0) a
WHERE p.is_agent;

-- name: MeantAgents
-- With a channel, only those that participate in it.
SELECT asked.author_id, asked.mention, me.id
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

-- name: ParticipantsNamed
-- People and agents. An agent's owner is always a participant too, which bounds the search.
WITH people AS MATERIALIZED (
    SELECT :owner_id::uuid AS id
    UNION
    SELECT account_id FROM channel_members
    WHERE :of_any_owner::boolean AND channel_id = :channel_id::uuid AND NOT is_agent
),
candidates (id) AS (
    SELECT id FROM people
    WHERE (SELECT handle FROM accounts WHERE id = people.id) = ANY (:handles::text[])
    UNION
    SELECT a.id FROM people, LATERAL (
        SELECT id FROM accounts WHERE owner_id = people.id AND handle = ANY (:handles::text[]) OFFSET 0
    ) a
    UNION
    SELECT parent_id FROM accounts WHERE id = :author_id::uuid AND 'parent' = ANY (:handles::text[])
)
SELECT me.id, me.handle, me.parent_id, me.kind = 'agent' AS is_agent
FROM candidates, LATERAL (SELECT * FROM accounts WHERE id = candidates.id OFFSET 0) me,
     (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c
WHERE {{participates}};

-- name: SomeOfEachGroup
-- One other agent and one of the author's reports show that a mention of their group steers.
WITH RECURSIVE asked_channels (id) AS (SELECT :channel_id::uuid),
{{descent}}
SELECT a.id, a.handle, a.parent_id
FROM (
    (SELECT me.id FROM (
         SELECT account_id FROM subtree
         UNION ALL
         SELECT account_id FROM channel_members WHERE channel_id = :channel_id::uuid AND is_agent
         OFFSET 0
     ) me (id), (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c
     WHERE me.id <> :author_id::uuid AND NOT {{is_denied}} LIMIT 1)
    UNION
    (SELECT me.id
     FROM (SELECT * FROM accounts WHERE parent_id = :author_id::uuid OFFSET 0) me,
          (SELECT * FROM channels WHERE id = :channel_id::uuid OFFSET 0) c
     WHERE {{participates}} LIMIT 1)
) one (id), LATERAL (SELECT * FROM accounts WHERE id = one.id OFFSET 0) a
WHERE NOT (SELECT is_queue FROM channels WHERE id = :channel_id::uuid);
