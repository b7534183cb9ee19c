-- name: SetRole
UPDATE accounts SET role = :text::text WHERE id = :id::uuid;

-- name: SetDisplayName
UPDATE identities SET display_name = :text::text WHERE id = :id::uuid;
