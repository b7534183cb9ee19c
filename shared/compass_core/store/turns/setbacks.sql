-- name: EndedTurns
SELECT t.agent_id, t.failures, t.credit, cardinality(t.taken) AS taken, left_over.*,
       coalesce(extract(epoch FROM now() - t.failing_since), 0)::float8 AS failing_seconds,
       (t.outcome <> 'lapsed' OR t.began_at >= :serving_since::timestamptz) IS TRUE AS could_finish,
       left_over.failed_before < (
           SELECT count(*) FROM (
               SELECT FROM retries WHERE agent_id = t.agent_id AND parked_at IS NULL AND {{has_failed}}
               LIMIT left_over.failed_before + 1
           ) failing
       ) AS others_fail
FROM unnest(:agent_ids::uuid[]) AS agent (id),
     LATERAL (SELECT * FROM turns WHERE agent_id = agent.id OFFSET 0) t,
     LATERAL (
         SELECT count(*) AS undone, count(r.attempts) AS failed_before,
                count(r.attempts) < count(*) AS has_new, coalesce(max(r.attempts), 0) AS attempts,
                json_agg(json_build_array(l.channel_id, l.position)) AS locations
         FROM unnest(t.taken) AS taken (id)
         CROSS JOIN LATERAL (SELECT * FROM channel_log WHERE message_id = taken.id OFFSET 0) l
         LEFT JOIN LATERAL (
             SELECT CASE WHEN {{has_failed}} THEN attempts END AS attempts, parked_at, snoozed_at
             FROM retries
             WHERE agent_id = agent.id AND channel_id = l.channel_id AND position = l.position
             OFFSET 0
         ) r ON true
         WHERE r.parked_at IS NULL AND (r.snoozed_at >= t.began_at) IS NOT TRUE AND {{is_owed}}
     ) left_over;

-- name: SaveHealth
-- What an agent could not do while it was ill need not rest for long once it is well.
WITH saved AS (
    INSERT INTO turns (agent_id, id, taken, expires_at, failures, credit, failing_since, retry_at)
    SELECT agent_id, agent_id, '{}', now(), failures, credit,
           CASE WHEN failures > 0 THEN now() - failing_seconds * interval '1 second' END,
           now() + hold_seconds * interval '1 second'
    FROM json_to_recordset(:healths::json) AS health (
        agent_id uuid, failures integer, credit integer, failing_seconds float8,
        hold_seconds float8
    )
    ON CONFLICT (agent_id, tenant_id) DO UPDATE
    SET failures = excluded.failures, credit = excluded.credit,
        failing_since = excluded.failing_since, retry_at = excluded.retry_at
    RETURNING agent_id, failures
)
UPDATE retries SET retry_at = now() + 2 ^ greatest(attempts - 1, 0) * interval '1 second'
WHERE agent_id = ANY (ARRAY(SELECT agent_id FROM saved WHERE failures = 0)) AND parked_at IS NULL
  AND snoozed_at IS NULL AND retry_at > now() + 2 ^ greatest(attempts - 1, 0) * interval '1 second';

-- name: NoteFailedRequests
UPDATE requests SET failed_at = now(), reason = :errors::jsonb ->> recipient_id::text
WHERE state IS NULL AND message_id = ANY (ARRAY(
    SELECT r.message_id
    FROM jsonb_object_keys(:errors::jsonb) AS agent (id),
         unnest((SELECT taken FROM turns WHERE agent_id = agent.id::uuid)) AS taken (id),
         LATERAL (SELECT * FROM requests WHERE message_id = taken.id OFFSET 0) r,
         LATERAL (SELECT * FROM channel_log WHERE message_id = taken.id OFFSET 0) l
    WHERE r.recipient_id = agent.id::uuid AND (
        SELECT true FROM retries
        WHERE agent_id = r.recipient_id AND channel_id = l.channel_id AND position = l.position
    )
));

-- name: SaveSetbacks
INSERT INTO retries AS r (
    agent_id, channel_id, position, attempts, parked_at, retry_at, most_together, error
)
SELECT agent_id, (location ->> 0)::uuid, (location ->> 1)::bigint, spends_attempt::integer,
       CASE WHEN parks THEN now() END, now() + rest_seconds * interval '1 second', most_together,
       error
FROM json_to_recordset(:setbacks::json) AS setback (
         agent_id uuid, locations json, spends_attempt boolean, parks boolean, rest_seconds float8,
         most_together integer, error text
     ),
     json_array_elements(locations) AS location
ON CONFLICT (agent_id, channel_id, position, tenant_id) DO UPDATE
SET attempts = r.attempts + excluded.attempts, parked_at = excluded.parked_at,
    retry_at = excluded.retry_at, most_together = excluded.most_together, error = excluded.error,
    snoozed_at = NULL
WHERE r.parked_at IS NULL;
