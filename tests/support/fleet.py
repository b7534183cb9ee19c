"""Real `compass` services on a database of their own, for a test to start, stop and kill."""

import json
import os
import sys

import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from compass_cli.stack import service
from compass_cli.stack.child import start_together
from compass_cli.stack.ports import HOST, free_port
from compass_core.db.database import Database, engine_url
from compass_core.settings import Settings
from tests.support.servers import ENCRYPTION_KEY, settings_for
from tests.support.world import World


def _as_variables(settings):
    unknown = settings.keys() - Settings.model_fields.keys()
    assert not unknown, f"not fields of Settings: {unknown}"
    return {
        f"COMPASS_{name.upper()}": json.dumps(value) if isinstance(value, dict) else str(value)
        for name, value in settings.items()
    }


class Service(service.Service):
    def __init__(self, *arguments, python=sys.executable, **options):
        super().__init__(*arguments, **options)
        self._argv = [python, *self._argv[1:]]

    @property
    def address(self):
        """Where an API node serves gRPC, and any other service its metrics."""
        return f"{HOST}:{self.api_port or self.metrics_port}"

    def metrics(self):
        """Every sample, each with `.name`, `.labels` and `.value`."""
        families = text_string_to_metric_families(self.scrape())
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the samples with this name and at least these labels."""
        return sum(
            sample.value
            for sample in self.metrics()
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def log(self):
        return self.log_file.read_text(errors="replace")


class Fleet:
    """Settings are given by their names in `Settings`, as in `start_api(post_burst=5)`."""

    def __init__(self, servers, redis, folder, **settings):
        self.redis = redis
        self.folder = folder
        self.services = []
        self.api = self.worker = self.sweeper = None
        self.connections = {}
        self._servers = servers
        self._urls = servers.migrated_database()
        settings = {"redis_url": redis.url, "encryption_keys": ENCRYPTION_KEY, **settings}
        self.settings = settings_for(self._urls, **settings)
        self.env = _as_variables({"database_url": self._urls.service, **settings})
        self.database = Database(self.settings)
        self.owner_engine = sa.create_engine(engine_url(self.settings.migration_database_url))

    def start_api(self, **settings):
        return self._start(["api"], settings)[0]

    def start_worker(self, **settings):
        return self._start(["worker"], settings)[0]

    def start_sweeper(self, **settings):
        return self._start(["sweeper"], settings)[0]

    def start_all(self, **settings):
        """Start one of each service, and return the API node."""
        return self._start(["api", "worker", "sweeper"], settings)[0]

    def world(self):
        return World(self)

    def close(self):
        for connection in self.connections.values():
            connection.close()
        for running in self.services:
            running.kill()
        self.database.close()
        self.owner_engine.dispose()
        self._servers.drop_database(self._urls)

    def _start(self, commands, settings):
        # A killed worker cannot remove its temporary files, so they go where pytest will.
        env = {**os.environ, "TMPDIR": str(self.folder), **self.env, **_as_variables(settings)}
        started = [self._add(command, env) for command in commands]
        start_together(started)
        return started

    def _add(self, command, env):
        added = Service(
            command,
            env,
            self.folder,
            self._servers.reaper,
            api_port=free_port() if command == "api" else None,
            name=f"{command}-{len(self.services)}",
        )
        self.services.append(added)
        if getattr(self, command) is None:
            setattr(self, command, added)
        return added
