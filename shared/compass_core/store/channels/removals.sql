-- name: RecordRemovals
INSERT INTO channel_removals (agent_id, channel_id)
SELECT asked.id, :channel_id::uuid FROM unnest(:account_ids::uuid[]) AS asked (id)
WHERE (SELECT kind = 'agent' FROM accounts WHERE id = asked.id)
ON CONFLICT DO NOTHING;

-- name: UndoRemovals
DELETE FROM channel_removals
WHERE agent_id = ANY (:account_ids::uuid[]) AND channel_id = :channel_id::uuid;

-- name: KeptOut
SELECT joining.id FROM unnest(:account_ids::uuid[]) AS joining (id)
WHERE (SELECT count(*) = 0 FROM channel_members
       WHERE channel_id = :channel_id::uuid AND account_id = joining.id)
  AND (
    WITH RECURSIVE asked (id, workspace_id) AS (SELECT joining.id, current_tenant()),
    {{spawners}}
    SELECT count(*) > 0
    FROM spawners s,
         LATERAL (
             SELECT FROM channel_removals WHERE agent_id = s.id AND channel_id = :channel_id::uuid
             OFFSET 0
         ) removal
  );

-- name: PassOnRemovals
INSERT INTO channel_removals (agent_id, channel_id)
SELECT spawned.id, removal.channel_id
FROM (SELECT channel_id FROM channel_removals WHERE agent_id = :id::uuid OFFSET 0) removal,
     (SELECT id FROM identities WHERE spawner_id = :id::uuid AND spawned_in = current_tenant()
      OFFSET 0) spawned
ON CONFLICT DO NOTHING;
