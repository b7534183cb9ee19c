-- name: Attach
INSERT INTO readers (agent_id, reader_id, attempt, node_id)
SELECT claim.agent_id, claim.reader_id, claim.attempt, :node_id::uuid
FROM json_to_recordset(:claims::json)
    AS claim (agent_id uuid, reader_id text, reconnect boolean, attempt bigint)
WHERE NOT claim.reconnect OR (
    SELECT count(*) = 0 FROM readers r
    WHERE r.agent_id = claim.agent_id AND r.reader_id <> claim.reader_id
      AND (SELECT alive_until > now() FROM api_nodes WHERE id = r.node_id)
)
ORDER BY claim.agent_id
ON CONFLICT (agent_id, tenant_id) DO UPDATE
SET epoch = readers.epoch + 1, reader_id = excluded.reader_id, node_id = excluded.node_id,
    attempt = excluded.attempt, unacked = '{}', held_back = NULL, stalled_on = NULL
WHERE readers.reader_id <> excluded.reader_id OR readers.attempt <= excluded.attempt
RETURNING agent_id, epoch;

-- name: ReportIfCurrent
UPDATE readers
SET unacked = :reports::jsonb -> agent_id::text -> 'unacked',
    held_back = :reports::jsonb -> agent_id::text ->> 'held_back',
    node_id = CASE WHEN (:reports::jsonb -> agent_id::text -> 'attached')::boolean THEN node_id END,
    left_at = now()
WHERE agent_id = ANY (:agent_ids::uuid[])
  AND epoch = (:reports::jsonb -> agent_id::text -> 'epoch')::bigint;

-- name: StalledReaders
SELECT agent_id, stalled_on FROM readers
WHERE tenant_id = current_tenant() AND stalled_on IS NOT NULL;

-- name: RecordStalls
-- One that is locked is attaching or reporting, and the next sweep looks again.
UPDATE readers SET stalled_on = :stalls::jsonb ->> agent_id::text, stalled_since = now()
WHERE agent_id = ANY (ARRAY(
    SELECT agent_id FROM readers WHERE agent_id = ANY (:agent_ids::uuid[])
    FOR NO KEY UPDATE SKIP LOCKED
));

-- name: TakeDisplacements
SELECT * FROM take_displacements(:node_id::uuid);

-- name: KeepNodeAlive
INSERT INTO api_nodes (id, alive_until, revision)
VALUES (:node_id::uuid, now() + :seconds::float8 * interval '1 second', '0007')
ON CONFLICT (id) DO UPDATE
SET alive_until = excluded.alive_until,
    alive_since = CASE WHEN api_nodes.alive_until < now() THEN now() ELSE api_nodes.alive_since END;
