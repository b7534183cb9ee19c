-- name: LockRequests
-- A row for each of these messages that is in the channel, whether or not it is a request.
SELECT named.id, r.requester_id, coalesce(
           (SELECT worker_ids || done_by FROM jobs WHERE message_id = r.message_id), ARRAY[r.recipient_id]
       )::text[] AS recipient_ids,
       r.state, r.state IS NOT NULL OR r.deadline < clock_timestamp() AS is_over
FROM (SELECT unnest(:ids::uuid[]) AS id ORDER BY 1) named
LEFT JOIN LATERAL (
    SELECT * FROM requests
    WHERE message_id = named.id AND ARRAY[channel_id] = ARRAY[:channel_id::uuid] FOR NO KEY UPDATE
) r ON true
WHERE (SELECT channel_id FROM messages WHERE id = named.id) = :channel_id::uuid;

-- name: NoteReplies
-- Of a request's replies the one that finishes it counts, or else the last that names it, or the last.
WITH replies AS MATERIALIZED (
    SELECT reply.*, m.seq, (m.client_request_id = reply.finishing_id) IS TRUE AS finishes
    FROM json_to_recordset(:replies::json) AS reply (
             id uuid, request_id uuid, is_named boolean, finishing_id text, is_late boolean
         ),
         LATERAL (SELECT seq, client_request_id FROM messages WHERE id = reply.id OFFSET 0) m
),
marked AS (
    UPDATE messages m
    SET body = body || :answer::bytea
            || CASE WHEN m.id IN (SELECT id FROM replies WHERE is_late) THEN :late::bytea ELSE '' END
    WHERE id = ANY (ARRAY(SELECT id FROM replies))
)
UPDATE requests r
SET (reply_id, is_named, state) = (
        SELECT id, is_named, CASE WHEN finishes THEN 'answered' END
        FROM (
            SELECT id, is_named, finishes, seq FROM replies WHERE request_id = r.message_id
            UNION ALL
            SELECT r.reply_id, r.is_named, false, 0 WHERE {{reply_stands}}
        ) so_far
        ORDER BY finishes DESC, is_named DESC, seq DESC LIMIT 1
    ),
    reply_ids = (
        reply_ids || ARRAY(SELECT id FROM replies WHERE request_id = r.message_id ORDER BY seq)
    )[:100]
WHERE message_id = ANY (ARRAY(SELECT request_id FROM replies));

-- name: MarkLate
WITH marked AS (
    UPDATE messages SET body = body || :late::bytea WHERE id = ANY (:ids::uuid[]) RETURNING id
)
SELECT l.channel_id, l.position
FROM marked, LATERAL (SELECT * FROM channel_log WHERE message_id = marked.id OFFSET 0) l;
