"""The health of a service that can do nothing without a PostgreSQL that takes writes."""

import logging
from functools import partial

import sqlalchemy as sa

from compass_core.db.database import Database
from compass_core.db.errors import DatabaseTrouble, ReadOnly
from compass_core.db.queries import execute
from compass_core.db.watchdog import check_commits
from compass_core.observe.health import Health
from compass_core.observe.logs import RepeatedWarnings
from compass_core.settings import Settings

_warnings = RepeatedWarnings(logging.getLogger(__name__))


def health_with_database(settings: Settings) -> Health:
    """Call after `check_database`."""
    # A connection of its own: a node whose pool is busy must not drop out and burden the others.
    database = Database(settings)

    def answers() -> bool:
        try:
            with database.transaction(None) as conn:
                if execute(conn, "SHOW transaction_read_only").fetchone() == ("on",):
                    raise ReadOnly("it has become read-only")
                check_commits(partial(execute, conn))
                return True
        except (DatabaseTrouble, sa.exc.SQLAlchemyError) as error:
            _warnings.warn("the probe could not use the database", error)
            return False

    health = Health()
    health.needs("PostgreSQL", answers, just_did=True)
    return health
