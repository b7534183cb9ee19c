-- name: ChannelsWithMessages
WITH RECURSIVE asked_accounts (id) AS (SELECT :caller_id::uuid),
{{ascent}}
SELECT p.channel_id
FROM participations p,
     LATERAL (SELECT FROM messages WHERE channel_id = p.channel_id ORDER BY seq LIMIT 1) used;

-- name: RecentMatches
-- The query is in a subquery so that it is parsed once, not for each row.
SELECT m.id
FROM unnest(:channel_ids::uuid[]) AS asked (id),
     LATERAL (
         SELECT id, words FROM messages WHERE channel_id = asked.id
         ORDER BY seq DESC LIMIT :per_channel::bigint
     ) m
WHERE CASE WHEN m.words @@ (SELECT to_tsquery('english', :query::text))
           THEN {{in_snapshot}} END;

-- name: IndexedMatches
-- The index cannot narrow a query that needs no word to be present, such as `-word`.
SELECT found.id
FROM to_tsquery('english', :query::text) AS query,
     LATERAL (
         SELECT matching_messages(query, :channel_ids::uuid[], :most::integer) AS id
         WHERE querytree(query) NOT IN ('T', '')
     ) found;

-- name: BestMatches
WITH page AS (
    SELECT m.*, row_number() OVER (ORDER BY m.rank DESC, m.seq DESC) AS ordinal
    FROM unnest(:ids::uuid[]) AS matched (id),
         LATERAL (
             SELECT id, seq, channel_id, topic_id, author_id, body, created_at,
                    ts_rank(words, (SELECT to_tsquery('english', :query::text))) AS rank
             FROM messages WHERE id = matched.id OFFSET 0
         ) m
    WHERE {{in_snapshot}}
    ORDER BY m.rank DESC, m.seq DESC LIMIT :most::bigint
)
{{messages_that_fit}};

-- name: LockBodies
SELECT m.id, m.body
FROM unnest(:ids::uuid[]) AS asked (id),
     LATERAL (SELECT id, body FROM messages WHERE id = asked.id FOR NO KEY UPDATE) m
WHERE {{is_listed}};

-- name: ReplaceWords
UPDATE messages SET words = to_tsvector('english', :texts::jsonb ->> id::text)
WHERE id = ANY (:ids::uuid[]) AND words <> to_tsvector('english', :texts::jsonb ->> id::text);
