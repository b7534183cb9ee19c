-- name: NoteDeadlines
INSERT INTO expirations (channel_id, position, due_at)
SELECT :channel_id::uuid, position, to_timestamp(unix_ms / 1000.0)
FROM unnest(:positions::bigint[], :unix_ms::bigint[]) AS deadline (position, unix_ms);

-- name: ChannelsWithExpiredMail
SELECT * FROM channels_with_expired_mail(:most::integer);

-- name: TakeExpired
UPDATE expirations SET due_at = NULL
WHERE channel_id = :channel_id::uuid
  AND position >= :span::bigint * 1024 AND position < (:span::bigint + 1) * 1024
  AND (due_at <= now()) IS TRUE
RETURNING position;

-- name: SettleExpired
-- What is parked stays so, with its reason. If it is retried, it expires again.
WITH {{concerned_agents}},
expired AS MATERIALIZED (
    SELECT range_agg(int8range(position, position + 1)) AS positions
    FROM unnest(:positions::bigint[]) AS position
),
settling AS MATERIALIZED (
    SELECT concerned.agent_id, :channel_id::uuid AS channel_id, owed.positions
    FROM concerned, LATERAL (
        SELECT range_agg(positions) * (TABLE expired) AS positions FROM ({{unacked_mail}}) mail
        WHERE agent_id = concerned.agent_id AND channel_id = :channel_id::uuid
    ) owed
    WHERE NOT isempty(owed.positions)
),
{{settle_mail}},
expired_jobs AS (
    UPDATE jobs SET state = 'expired', ended_at = now(), due_at = NULL
    WHERE channel_id = :channel_id::uuid AND state = ANY ('{waiting,resting,held}')
      AND position = ANY (:positions::bigint[]) AND ended_at IS NULL
),
not_retried AS (DELETE FROM retries WHERE ctid = ANY ({{settling_retries}}) AND parked_at IS NULL)
INSERT INTO missed_mail AS missed (channel_id, span, agent_id, positions)
SELECT channel_id, :span::bigint, agent_id, positions FROM settling ORDER BY agent_id
ON CONFLICT (channel_id, span, agent_id, tenant_id) DO UPDATE
SET positions = missed.positions + excluded.positions
RETURNING agent_id;
