-- name: RecordCancellations
INSERT INTO cancellations AS x (agent_id, serial, fate, by_handle, turn_id, found_turn)
SELECT id, {{access_version}}, :fate::text, :by::text, (:turn_ids::jsonb ->> id::text)::uuid,
       :turn_ids::jsonb ? id::text
FROM unnest(:agent_ids::uuid[]) AS id
ON CONFLICT (agent_id, tenant_id) DO UPDATE
SET serial = excluded.serial, fate = excluded.fate, by_handle = excluded.by_handle,
    turn_id = coalesce(excluded.turn_id, x.turn_id), found_turn = excluded.found_turn;

-- name: PutMailAside
INSERT INTO retries AS r (agent_id, channel_id, position, parked_at, reason, cancelled, discarded)
SELECT agent.id, l.channel_id, l.position, now(), 'Cancelled by ' || x.by_handle || '.', true,
       x.fate = 'discard'
FROM unnest(:agent_ids::uuid[]) AS agent (id),
     LATERAL (SELECT * FROM cancellations WHERE agent_id = agent.id OFFSET 0) x,
     unnest((SELECT taken FROM turns WHERE agent_id = agent.id)) AS taken (id),
     LATERAL (SELECT * FROM channel_log WHERE message_id = taken.id OFFSET 0) l
WHERE x.fate <> 'keep' AND {{is_owed}}
ON CONFLICT (agent_id, channel_id, position, tenant_id) DO UPDATE
SET parked_at = now(), reason = excluded.reason, cancelled = true, discarded = excluded.discarded,
    snoozed_at = NULL
WHERE r.parked_at IS NULL
RETURNING agent_id, (SELECT by_handle FROM cancellations WHERE agent_id = r.agent_id) = (
    SELECT handle FROM identities WHERE id = (SELECT owner_id FROM accounts WHERE id = r.agent_id)
) AS by_owner;
