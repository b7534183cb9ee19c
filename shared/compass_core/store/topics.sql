-- name: UpsertTopic
-- Returns nothing if the topic is already there and open.
INSERT INTO topics (id, channel_id, name, folded_name, created_by)
VALUES (:id::uuid, :channel_id::uuid, :name, :folded_name, :created_by::uuid)
ON CONFLICT (channel_id, folded_name, tenant_id) WHERE channel_id IS NOT NULL
DO UPDATE SET archived = false WHERE topics.archived
RETURNING id;

-- name: UnarchiveTopic
UPDATE topics SET archived = false
WHERE channel_id = :channel_id::uuid AND folded_name = :folded_name::text AND archived
RETURNING id;

-- name: FindTopic
SELECT id FROM topics WHERE channel_id = :channel_id::uuid AND folded_name = :folded_name::text;

-- name: ListTopics
SELECT id, channel_id, name, folded_name, archived, created_by, created_at
FROM topics
WHERE channel_id = :channel_id::uuid AND folded_name > :after::text
  AND (:include_archived::boolean OR NOT archived)
ORDER BY folded_name LIMIT :most::bigint;
