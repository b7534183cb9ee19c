-- name: SetAttention
UPDATE accounts SET mentions_only = :mentions_only::boolean
WHERE id = :id::uuid AND mentions_only <> :mentions_only::boolean;
