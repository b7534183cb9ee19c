"""What every migration uses to run its SQL and to give a new table its policies and grants."""

from pathlib import Path

import sqlalchemy as sa
from alembic import context, op


def _app_role() -> str:
    role: str = context.config.attributes["app_role"]
    return op.get_context().dialect.identifier_preparer.quote(role)


def _execute(sql: str) -> None:
    op.execute(sa.DDL(sql.replace("%", "%%")))  # type: ignore[no-untyped-call]


def run_sql_beside(migration_file: str) -> None:
    _execute(Path(migration_file).with_suffix(".sql").read_text(encoding="utf-8"))


def grant(privileges: str, *objects: str) -> None:
    _execute(f"GRANT {privileges} ON {', '.join(objects)} TO {_app_role()}")


def global_tables(*tables: str) -> None:
    grant("SELECT, INSERT, UPDATE, DELETE", *tables)


def tenant_tables(*tables: str) -> None:
    """Confine the services to the rows of the workspace that their transaction entered."""
    for table in tables:
        _execute(
            f"""
            ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
            -- Not `=`, which an index could serve: the planner would then see every index as a
            -- way into the table, and while the table is small it may keep the wrong one.
            CREATE POLICY tenant_isolation ON {table} TO {_app_role()}
                USING (tenant_id IS NOT DISTINCT FROM (SELECT current_tenant()));
            -- Without this, backfills and the functions of the sweeper would see no rows.
            CREATE POLICY schema_owner ON {table} TO CURRENT_USER USING (true);
            """
        )
    grant("SELECT, INSERT, UPDATE, DELETE", *tables)


def privileged_functions(*functions: str) -> None:
    """Let the services, and nobody else, call SECURITY DEFINER functions."""
    for function in functions:
        _execute(f"REVOKE ALL ON FUNCTION {function} FROM PUBLIC")
        grant("EXECUTE", f"FUNCTION {function}")
