"""Migrating the database, and refusing to serve from one that is not fit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

import compass_migrations
from compass_core.db.database import Database, engine_url
from compass_core.db.errors import Contention, DatabaseTrouble, trouble_behind
from compass_core.db.queries import load_queries
from compass_core.errors import StartupError
from compass_core.settings import Settings

_SQL = load_queries(__file__)
_ATTEMPTS = 40
# For the services to catch up on what waited behind an attempt.
_REST_SECONDS = 0.5


@contextmanager
def _blame(variable: str) -> Iterator[None]:
    try:
        yield
    except (DatabaseTrouble, sa.exc.DBAPIError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise StartupError(f"PostgreSQL: {cause}. Check {variable} and that server.") from None


@contextmanager
def _as_service_role(settings: Settings) -> Iterator[tuple[sa.Connection, str]]:
    database = Database(settings)
    try:
        with _blame("COMPASS_DATABASE_URL"), database.transaction(None) as conn:
            role = _SQL["ServiceRole"].one(conn)
            if role.privileged:
                raise StartupError(
                    f"The database role {role.name!r} can bypass row-level security. Give "
                    "COMPASS_DATABASE_URL a plain login role that is no superuser and owns nothing."
                )
            yield conn, role.name
    finally:
        database.close()


def _revision(conn: sa.Connection) -> str | None:
    if not _SQL["HasSchema"].value(conn):
        return None
    revision: str | None = _SQL["Revision"].value(conn)
    return revision


def migrate(settings: Settings) -> str:
    """Bring the schema up to date, and return its revision."""
    with _as_service_role(settings) as (conn, role):
        revision = _revision(conn)
    known = compass_migrations.revisions()
    if revision is not None and revision not in known[1:]:
        return revision
    if settings.migration_database_url is None:
        raise StartupError(
            "COMPASS_MIGRATION_DATABASE_URL is not set. Give it the role that owns the database."
        )
    # Beside running services, each commits by itself, so that few tables are locked at once.
    steps = known[:1] if revision is None else reversed(known[: known.index(revision)])
    with _blame("COMPASS_MIGRATION_DATABASE_URL"):
        for step in steps:
            _upgrade(engine_url(settings.migration_database_url), role, step)
    return known[0]


def _upgrade(owner_url: sa.URL, role: str, revision: str) -> None:
    """It gives up on a lock before PostgreSQL would end a service's transaction as deadlocked."""
    for _ in range(_ATTEMPTS):
        try:
            return compass_migrations.upgrade(owner_url, role, revision)
        except sa.exc.DBAPIError as error:
            if not isinstance(trouble := trouble_behind(error), Contention):
                raise
        time.sleep(_REST_SECONDS)
    raise StartupError(
        f"PostgreSQL: {trouble}. Other transactions kept migration {revision} from its locks "
        f"{_ATTEMPTS} times, and it changed nothing. End any long one, such as a backup, and run "
        "it again."
    )


def check_database(settings: Settings) -> None:
    """Raise StartupError unless a service may run on this database, as this role."""
    with _as_service_role(settings) as (conn, _):
        revision = _revision(conn)
    # A revision that this release does not know is a newer one: a rolling upgrade is under way.
    latest, *older = compass_migrations.revisions()
    if revision is None or revision in older:
        raise StartupError(
            f"The database schema is at {revision or 'no revision'}; this release needs {latest}. "
            "Run `compass migrate`."
        )
