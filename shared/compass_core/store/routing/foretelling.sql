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
