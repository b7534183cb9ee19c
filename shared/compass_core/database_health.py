"""The health of a service that can do nothing without PostgreSQL."""

import sqlalchemy as sa

from compass_core.database import Database
from compass_core.health import Health
from compass_core.settings import Settings


def health_with_database(settings: Settings) -> Health:
    """Call after `check_database`."""
    # A connection of its own: a node whose pool is busy must not drop out and burden the others.
    database = Database(settings)

    def answers() -> bool:
        try:
            with database.transaction(None):
                return True
        except sa.exc.SQLAlchemyError:
            return False

    health = Health()
    health.needs("PostgreSQL", answers, just_did=True)
    return health
