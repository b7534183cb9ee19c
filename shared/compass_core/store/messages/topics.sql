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

-- name: TopicById
SELECT * FROM topics WHERE id = :id::uuid;

-- name: TopicsById
SELECT id, name, folded_name FROM topics WHERE id = ANY (:ids::uuid[]);

-- name: RefoldTopic
UPDATE topics t SET folded_name = :folded_name::text
WHERE id = :id::uuid AND name = :name::text
  AND (SELECT id FROM topics WHERE channel_id = t.channel_id AND folded_name = :folded_name::text) IS NULL;

-- name: LockTopic
-- Waits for the posts on their way into the topic, and holds back later ones.
SELECT * FROM topics WHERE id = :id::uuid FOR UPDATE;

-- name: ChangeTopic
-- A null leaves that column alone. Returns nothing if nothing changes.
UPDATE topics
SET name = coalesce(:name::text, name), folded_name = coalesce(:folded_name::text, folded_name),
    archived = coalesce(:archived::boolean, archived)
WHERE id = :id::uuid AND (name <> :name::text OR archived <> :archived::boolean)
RETURNING id;

-- name: MoveMessages
UPDATE messages SET topic_id = :into_id::uuid WHERE topic_id = :id::uuid;

-- name: RetireTopic
WITH dropped AS (DELETE FROM topics WHERE id = :id::uuid),
forwarded AS (UPDATE merged_topics SET into_id = :into_id::uuid WHERE into_id = :id::uuid)
INSERT INTO merged_topics (id, into_id) VALUES (:id::uuid, :into_id::uuid);

-- name: MergedInto
SELECT into_id FROM merged_topics WHERE id = :id::uuid;
