-- Shared definitions of requests.

-- name: reply_stands
-- Whether a `requests` row `r` has a reply that no failed turn has outdated.
(SELECT created_at > coalesce(r.failed_at, '-infinity') FROM messages WHERE id = r.reply_id)
