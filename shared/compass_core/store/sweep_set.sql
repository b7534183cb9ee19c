-- name: SweepChannels
WITH RECURSIVE asked_accounts (id) AS (SELECT unnest(:agent_ids::uuid[])),
{{ascent}}
SELECT p.account_id, p.channel_id, p.owed_after,
       (SELECT head FROM channel_heads WHERE channel_id = p.channel_id),
       (SELECT count(*) > 0 FROM cursors WHERE agent_id = p.account_id AND channel_id = p.channel_id)
FROM participations p
WHERE p.owed_after IS NOT NULL;

-- name: InSweepSet
SELECT pair.agent_id, pair.channel_id, {{owed_after}} IS NOT NULL
FROM unnest(:agent_ids::uuid[], :channel_ids::uuid[]) AS pair (agent_id, channel_id),
     LATERAL (SELECT * FROM accounts WHERE id = pair.agent_id OFFSET 0) me,
     LATERAL (SELECT * FROM channels WHERE id = pair.channel_id OFFSET 0) c
WHERE {{participates}};

-- name: MarkSweepSet
-- The one definition of the sweep set: subscribed, home or mandatory. An agent that is already
-- in it keeps its mark, so subscribing again moves nothing.
WITH wanted AS MATERIALIZED (
    SELECT a.id AS agent_id, c.mandatory OR a.home_channel_id = c.id AS regardless,
           (SELECT head FROM channel_heads WHERE channel_id = c.id) AS head
    FROM channels c,
         unnest(:account_ids::uuid[]) AS asked (id),
         LATERAL (SELECT * FROM accounts WHERE id = asked.id AND kind = 'agent' OFFSET 0) a
    WHERE c.id = :channel_id::uuid
),
members AS (
    UPDATE channel_members m
    SET owed_after = CASE WHEN m.owed_after IS NULL THEN found.head END
    FROM (
        SELECT stored.ctid, w.head FROM wanted w,
        LATERAL (
            SELECT ctid FROM channel_members
            WHERE channel_id = :channel_id::uuid AND account_id = w.agent_id
              AND (subscribed OR w.regardless) = (owed_after IS NULL)
            OFFSET 0
        ) stored
    ) found
    WHERE m.ctid = found.ctid
)
UPDATE channel_subscriptions s
SET owed_after = CASE WHEN s.owed_after IS NULL THEN found.head END
FROM (
    SELECT stored.ctid, w.head FROM wanted w,
    LATERAL (
        SELECT ctid FROM channel_subscriptions
        WHERE channel_id = :channel_id::uuid AND account_id = w.agent_id
          AND subscribed = (owed_after IS NULL)
        OFFSET 0
    ) stored
) found
WHERE s.ctid = found.ctid;
