-- name: InsertTask
-- The counter stays locked until the commit, so numbers have no gaps and follow commit order.
WITH counted AS (
    INSERT INTO task_counters (last_number) VALUES (1)
    ON CONFLICT (tenant_id) DO UPDATE SET last_number = task_counters.last_number + 1
    RETURNING last_number
)
INSERT INTO tasks (
    id, number, title, description, status, milestone, owner_label, assignee_id, created_by
)
SELECT :id::uuid, last_number, :title::text, :description::text, :status::text, :milestone::text,
       :owner_label::text, :assignee_id::uuid, :created_by::uuid
FROM counted
RETURNING number;

-- name: LockTask
SELECT id, number, title, description, status, milestone, owner_label, assignee_id, revision
FROM tasks WHERE id = :id::uuid FOR NO KEY UPDATE;

-- name: UpdateTask
UPDATE tasks
SET title = :title, description = :description, status = :status, milestone = :milestone,
    owner_label = :owner_label, assignee_id = :assignee_id::uuid, updated_at = clock_timestamp(),
    revision = revision + 1
WHERE id = :id::uuid;

-- name: AddListings
INSERT INTO task_listings (listing, number, task_id)
SELECT unnest(:listings::text[]), :number::integer, :id::uuid;

-- name: DropListings
DELETE FROM task_listings
WHERE tenant_id = current_tenant() AND listing = ANY (:listings::text[])
  AND number = :number::integer;
