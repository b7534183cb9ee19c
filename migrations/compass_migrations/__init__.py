"""The Alembic migrations, and the two things that the product does with them."""

from pathlib import Path

import sqlalchemy as sa

_FOLDER = Path(__file__).parent
_MIGRATION_LOCK = 0x636F6D70617373  # "compass"


def revisions() -> list[str]:
    """Every revision that this release knows, newest first."""
    # By their files' names. Loading Alembic and every script would slow each service's start.
    files = _FOLDER.glob("versions/[0-9]*.py")
    return sorted((file.name.partition("_")[0] for file in files), reverse=True)


def upgrade(owner_url: sa.URL, app_role: str, revision: str) -> None:
    """Bring the schema up to that revision as its owner, and give `app_role` its grants."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"app_role": app_role})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    engine = sa.create_engine(owner_url, poolclass=sa.NullPool, connect_args={"connect_timeout": 5})
    with engine.begin() as conn:
        # Several replicas may run the migration job at once.
        conn.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config.attributes["connection"] = conn
        command.upgrade(config, revision)
