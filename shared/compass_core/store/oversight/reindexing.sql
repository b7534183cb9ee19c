-- name: Progress
SELECT source, after_id, has_nodes_before_0007() AS must_wait FROM reindexing
WHERE source = ANY (:sources::text[]) ORDER BY array_position(:sources::text[], source);

-- name: NextRows
SELECT * FROM rows_to_reindex(:source::text, :after_id::uuid, :most::integer);

-- name: SaveProgress
UPDATE reindexing SET after_id = :to_id::uuid
WHERE source = :source::text AND after_id IS NOT DISTINCT FROM :from_id::uuid;
