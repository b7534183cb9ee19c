-- name: ServiceRole
-- Whoever owns the tables, or will once they are made, is as exempt from policies as a superuser.
SELECT r.rolname AS name,
       r.rolsuper OR r.rolbypassrls
           OR pg_has_role(r.oid, coalesce(
               (SELECT relowner FROM pg_class WHERE oid = to_regclass('messages')),
               (SELECT datdba FROM pg_database WHERE datname = current_database())
           ), 'MEMBER') AS privileged
FROM pg_roles r
WHERE r.rolname = current_user;

-- name: HasSchema
SELECT to_regclass('alembic_version') IS NOT NULL;

-- name: Revision
SELECT version_num FROM alembic_version;
