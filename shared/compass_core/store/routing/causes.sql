-- name: NoteReading
INSERT INTO depths (agent_id, hops, channel_id, positions)
SELECT DISTINCT ON (agent_id) agent_id, deepest.hops, channel_id, positions
FROM json_to_recordset(:lanes::json) AS lane (
         agent_id uuid, channel_id uuid, positions int8multirange
     ),
     LATERAL (
         SELECT coalesce(max((
             SELECT hops FROM channel_log WHERE channel_id = lane.channel_id AND position = at
         )), 0) AS hops
         FROM unnest(positions) AS run, generate_series(lower(run), upper(run) - 1) AS at
     ) deepest
ORDER BY agent_id, deepest.hops DESC
ON CONFLICT (agent_id, tenant_id) DO UPDATE
SET hops = excluded.hops, channel_id = excluded.channel_id, positions = excluded.positions,
    changed_at = now()
WHERE (depths.channel_id, depths.positions) IS DISTINCT FROM (excluded.channel_id, excluded.positions);

-- name: Untraced
SELECT m.id, m.author_id, a.parent_id, {{hop_budget}} AS hop_budget, c.is_backlog,
       (SELECT is_queue FROM channels WHERE id = m.channel_id) AS is_in_queue, ARRAY(
           SELECT unnest(c.read_ids)::text
           UNION
           SELECT (SELECT message_id::text FROM channel_log WHERE channel_id = c.read_in AND position = at)
           FROM (
               SELECT generate_series(lower(run), upper(run) - 1) AS at FROM unnest(c.read_at) AS run
               LIMIT :most::integer
           ) locations
           EXCEPT SELECT NULL
       ) AS read_ids
FROM unnest(:ids::uuid[]) AS waiting (id),
     LATERAL (SELECT * FROM causes WHERE message_id = waiting.id AND root_id IS NULL OFFSET 0) c,
     LATERAL (SELECT id, author_id, channel_id, seq FROM messages WHERE id = waiting.id OFFSET 0) m,
     LATERAL (SELECT * FROM accounts WHERE id = m.author_id OFFSET 0) a
ORDER BY m.seq;

-- name: ReadMessages
-- Answers are counted for the given authors and two others, which is enough to know of several.
SELECT m.id, m.seq, m.author_id, l.hops, c.cause_id, coalesce(c.root_id, m.id) AS root_id,
       (SELECT handed_out_by FROM chains WHERE root_id = c.root_id) AS handed_out_by,
       (SELECT {{answers_by_author}} FROM (SELECT m.id) answered) AS answers,
       (SELECT {{answers_by_author}} FROM (SELECT c.cause_id AS id) answered) AS answers_to_cause,
       coalesce((
           SELECT two[1] <> two[2]
           FROM (SELECT c.cause_id AS id) answered, LATERAL (SELECT {{two_answerers}} OFFSET 0) _ (two)
       ), false) AS is_one_of_several,
       coalesce((
           SELECT steered::text[] FROM mentions WHERE channel_id = l.channel_id AND position = l.position
       ), '{}') AS steered_ids,
       (SELECT count(*) > 0 FROM group_steers
        WHERE channel_id = l.channel_id AND group_id = ANY (ARRAY[l.channel_id, m.author_id])
          AND span = l.position / 1024 AND positions @> l.position) AS steers_group
FROM unnest(:ids::uuid[]) AS named (id)
CROSS JOIN LATERAL (SELECT id, seq, author_id FROM messages WHERE id = named.id OFFSET 0) m
CROSS JOIN LATERAL (SELECT * FROM channel_log WHERE message_id = named.id OFFSET 0) l
CROSS JOIN LATERAL (
    SELECT :author_ids::uuid[] || {{two_answerers}} AS ids FROM (SELECT m.id) answered OFFSET 0
) counted
LEFT JOIN LATERAL (SELECT * FROM causes WHERE message_id = named.id OFFSET 0) c ON true;

-- name: Tallies
WITH judged AS MATERIALIZED (
    SELECT root_id, earlier.message_ids, earlier.author_ids
    FROM (SELECT key::uuid, value::integer FROM json_each_text(:new_posts::json)) new (root_id, posts),
         LATERAL (
             SELECT array_agg(message_id) AS message_ids, array_agg(author_id) AS author_ids
             FROM (SELECT * FROM causes WHERE root_id = new.root_id LIMIT :most::integer) chain
         ) earlier
    WHERE cardinality(earlier.message_ids) BETWEEN :least::integer - new.posts AND :most::integer - 1
),
posted AS MATERIALIZED (
    SELECT root_id, author_id, count(*) AS posts,
           range_agg(int8range(l.position, l.position + 1)) AS positions
    FROM judged, unnest(message_ids, author_ids) AS post (id, author_id),
         LATERAL (SELECT * FROM channel_log WHERE message_id = post.id OFFSET 0) l
    WHERE l.channel_id = :channel_id::uuid
    GROUP BY root_id, author_id
)
SELECT root_id, author_id, posts, coalesce((
           SELECT sum(upper(run) - lower(run))::bigint
           FROM unnest(whole - positions - coalesce((
               SELECT range_agg(mail.positions) FROM ({{unacked_mail}}) mail
               WHERE agent_id = posted.author_id AND channel_id = :channel_id::uuid
           ), '{}')) AS run
       ), 0) AS passed
FROM posted
JOIN (SELECT root_id, range_agg(positions) AS whole FROM posted GROUP BY root_id) chain USING (root_id);

-- name: AuthorsInChain
SELECT DISTINCT author_id FROM causes WHERE root_id = :root_id::uuid;

-- name: LockChains
SELECT root_id, heat, deep_posts, is_held, handed_out_by, deep_turns, authors FROM chains
WHERE root_id = ANY (:root_ids::uuid[]) ORDER BY root_id FOR NO KEY UPDATE;

-- name: SaveCauses
-- A post whose mail is all gone begins a chain of its own.
WITH traced AS (
    UPDATE causes
    SET cause_id = (:causes::jsonb -> message_id::text ->> 0)::uuid,
        root_id = coalesce((:causes::jsonb -> message_id::text ->> 1)::uuid, message_id),
        named_id = nullif(named_id, (:causes::jsonb -> message_id::text ->> 0)::uuid),
        read_ids = NULL, read_in = NULL, read_at = NULL
    WHERE message_id = ANY (:ids::uuid[])
),
shallower AS (
    UPDATE messages SET hops = (:causes::jsonb -> id::text ->> 2)::integer
    WHERE id = ANY (:ids::uuid[]) AND hops > (:causes::jsonb -> id::text ->> 2)::integer
)
INSERT INTO chains (root_id, heat, deep_posts, is_held, handed_out_by, deep_turns, authors)
SELECT * FROM json_to_recordset(:chains::json) AS chain (
    root_id uuid, heat bigint, deep_posts bigint, is_held boolean, handed_out_by uuid,
    deep_turns bigint, authors bigint
)
ORDER BY root_id
ON CONFLICT (root_id, tenant_id) DO UPDATE
SET heat = excluded.heat, deep_posts = excluded.deep_posts,
    is_held = chains.is_held OR excluded.is_held, handed_out_by = excluded.handed_out_by,
    deep_turns = excluded.deep_turns, authors = excluded.authors;
