-- name: StoredMembers
SELECT account_id, subscribed, account_id AS sort_key
FROM channel_members m
WHERE channel_id = :channel_id::uuid AND account_id > :after::uuid AND (
    SELECT NOT {{is_denied}}
    FROM (SELECT m.account_id) me (id),
         (SELECT :channel_id::uuid, (SELECT has_rules FROM channels WHERE id = :channel_id::uuid)) c (id, has_rules)
)
ORDER BY account_id LIMIT :most::bigint;

-- name: DerivedMembers
-- The owner, then the agents by handle. A descent cannot be resumed, so it serves only a small
-- subtree. For a large one, each page reads on through the owner's agents and asks the ascent.
WITH RECURSIVE asked_channels (id) AS (SELECT :channel_id::uuid),
{{descent}},
c AS MATERIALIZED (SELECT * FROM channels WHERE id = :channel_id::uuid),
owner AS MATERIALIZED (SELECT owner_id AS id FROM accounts WHERE id = (SELECT anchor_id FROM c)),
sample AS MATERIALIZED (SELECT account_id FROM subtree LIMIT :few::bigint + 1),
agents (id, handle) AS (
    SELECT a.id, a.handle
    FROM sample, LATERAL (SELECT * FROM accounts WHERE id = sample.account_id OFFSET 0) a
    WHERE (SELECT count(*) <= :few::bigint FROM sample) AND a.handle > :after::text
      AND (SELECT NOT {{is_denied}} FROM c, (SELECT a.id) me)
    UNION ALL
    (SELECT me.id, me.handle FROM accounts me
     WHERE (SELECT count(*) > :few::bigint FROM sample)
       AND me.owner_id = (SELECT id FROM owner) AND me.handle > :after::text
       AND (SELECT {{participates}} FROM c)
     ORDER BY me.handle LIMIT :most::bigint)
),
page (id, sort_key) AS (
    -- Every handle sorts after this key, in any collation.
    SELECT id, '-' FROM owner WHERE :after::text = ''
    UNION ALL
    SELECT id, handle FROM agents
    ORDER BY 2 LIMIT :most::bigint
)
SELECT id AS account_id, sort_key,
       coalesce((SELECT subscribed FROM channel_subscriptions
                 WHERE channel_id = :channel_id::uuid AND account_id = page.id), false) AS subscribed
FROM page
ORDER BY sort_key;
