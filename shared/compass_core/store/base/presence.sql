-- name: LockPresences
-- An upsert locks the row that it finds even when it then changes nothing.
INSERT INTO presences (agent_id)
SELECT DISTINCT asked.id FROM unnest(:agent_ids::uuid[]) AS asked (id)
-- A retired agent's stream ends after its presence was cleared.
WHERE (SELECT kind FROM accounts WHERE id = asked.id) <> 'retired'
ORDER BY 1
ON CONFLICT (agent_id, tenant_id) DO UPDATE SET state = presences.state WHERE false;

-- name: RefreshPresences
WITH changed AS (
    INSERT INTO presences (agent_id, state, is_cut_off)
    SELECT a.id, replace(its.state, 'disconnected', 'working'), its.state = 'disconnected'
    FROM (SELECT agent_id FROM presences WHERE agent_id = ANY (:agent_ids::uuid[])) a (id),
         LATERAL (SELECT {{presence_now}} OFFSET 0) its (state)
    ON CONFLICT (agent_id, tenant_id) DO UPDATE
    SET state = excluded.state, is_cut_off = excluded.is_cut_off, changed_at = now()
    WHERE (presences.state, presences.is_cut_off) <> (excluded.state, excluded.is_cut_off)
    RETURNING agent_id, state, is_cut_off, activity
)
{{record_presence_events}};

-- name: RecordedPresences
SELECT agent_id, {{recorded_presence}} FROM presences p WHERE agent_id = ANY (:agent_ids::uuid[]);

-- name: LockPollersIfFree
SELECT agent_id FROM presences
WHERE agent_id = ANY (:agent_ids::uuid[])
  AND (polling_until > now() + :seconds::integer * interval '0.5 second') IS NOT TRUE
FOR NO KEY UPDATE SKIP LOCKED;

-- name: NotePolls
INSERT INTO presences (agent_id, polling_until)
SELECT DISTINCT asked.id, now() + :seconds::integer * interval '1 second'
FROM unnest(:agent_ids::uuid[]) AS asked (id)
WHERE (
    SELECT polling_until > now() + :seconds::integer * interval '0.5 second' FROM presences
    WHERE agent_id = asked.id
) IS NOT TRUE AND (SELECT kind FROM accounts WHERE id = asked.id) <> 'retired'
ORDER BY 1
ON CONFLICT (agent_id, tenant_id) DO UPDATE SET polling_until = excluded.polling_until
RETURNING agent_id, state;

-- name: ServingSince
SELECT min(alive_since) FROM api_nodes WHERE alive_until > now();

-- name: SetActivityNote
WITH changed AS (
    INSERT INTO presences (agent_id, activity, activity_at)
    VALUES (:agent_id::uuid, :activity, now())
    ON CONFLICT (agent_id, tenant_id) DO UPDATE
    SET activity = excluded.activity, activity_at = excluded.activity_at, changed_at = now()
    RETURNING agent_id, state, is_cut_off, activity
)
{{record_presence_events}};
