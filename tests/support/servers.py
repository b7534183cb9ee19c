"""The PostgreSQL and Redis that one pytest process shares among its tests."""

import itertools
from functools import cached_property

from psycopg import sql

from compass_cli.stack.child import start_together, stop_together
from compass_cli.stack.postgres import Postgres, new_passwords
from compass_cli.stack.reaper import Reaper
from compass_cli.stack.redis import Redis
from compass_core.db import schema
from compass_core.settings import Settings
from compass_core.timings import Timings

ENCRYPTION_KEY = "0123456789abcdef" * 4


def settings_for(urls, **others):
    others = {"encryption_keys": ENCRYPTION_KEY, **others}
    return Settings(database_url=urls.service, migration_database_url=urls.owner, **others)


def owner_url(settings):
    return settings.migration_database_url.get_secret_value()


class Servers:
    def __init__(self, folder):
        self.reaper = Reaper()
        self.redis = Redis(folder / "redis", folder, self.reaper)
        self.postgres = Postgres(
            folder / "postgres", new_passwords(), folder, self.reaper, durable=False
        )
        self._names = (f"test_{number}" for number in itertools.count())
        start_together([self.redis, self.postgres])

    def empty_database(self):
        return self.postgres.ensure_database(next(self._names))

    def migrated_database(self):
        return self.postgres.ensure_database(next(self._names), self._template)

    def drop_database(self, urls):
        name = sql.Identifier(urls.owner.rpartition("/")[2])
        with self.postgres.connect_as_superuser() as conn:
            conn.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(name))

    def close(self):
        stop_together([self.redis, self.postgres])
        self.reaper.close()

    @cached_property
    def _template(self):
        schema.migrate(settings_for(self.postgres.ensure_database("migrated")))
        return "migrated"


# For a fleet whose test waits on the sweeper's repairs.
HURRIED = {
    "batch_window": 0.2,
    "overdue": 0.4,
    "tick": 0.2,
    "unoffered": 0.6,
    "without_workers": 0.4,
}


def impatient(settings):
    """For a sweeper to which every waiting post is overdue."""
    return settings.model_copy(update={"timings": Timings(batch_window=1e-6, overdue=2e-6)})
