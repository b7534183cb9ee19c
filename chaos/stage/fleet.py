"""The processes under test: PostgreSQL, Redis and two of each service, all on loopback."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, LiteralString

import psycopg

from chaos.load.cast import HOME, NEXT_DOOR, WORKSHOP
from chaos.stage.network import ROOT, Network
from compass_cli.stack.child import Child, start_together, stop_together
from compass_cli.stack.ports import HOST, free_port
from compass_cli.stack.postgres import OWNER, SERVICE, SUPERUSER, Postgres, new_passwords
from compass_cli.stack.reaper import Reaper
from compass_cli.stack.redis import Redis
from compass_cli.stack.service import Service
from compass_core.broker.redis_keys import RedisKeys
from compass_core.db import schema
from compass_core.db.database import Database
from compass_core.settings import load_settings
from compass_core.store.identity import workspaces

DATABASE = "compass"
# By workspace.
ADMINS = {HOME: "admin", NEXT_DOOR: "neighbour", WORKSHOP: "foreman"}

# So short that a turn of a few seconds is a long one to its node.
_REOFFER_SECONDS = 2


@dataclass(frozen=True)
class Fleet:
    postgres: Postgres
    redis: Redis
    services: list[Service]
    network: Network
    reaper: Reaper
    redis_keys: RedisKeys
    # By workspace.
    admin_keys: dict[str, str] = field(repr=False)

    @property
    def processes(self) -> dict[str, Child]:
        return {child.name: child for child in (self.postgres, self.redis, *self.services)}

    @property
    def api_ports(self) -> list[int]:
        return [service.api_port for service in self.services if service.api_port]

    def inspect(self, query: LiteralString) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.postgres.url(SUPERUSER, DATABASE)) as conn:
            return conn.execute(query).fetchall()

    def drop_enqueues(self, channel_id: str) -> None:
        """The nodes queue no task for a channel that is marked as having one."""
        workspace_id = dict(self.inspect("SELECT slug, id::text FROM workspaces"))[HOME]
        with self.redis.client() as redis:
            redis.set(self.redis_keys.route_requested(workspace_id, channel_id), 1)


class _Service(Service):
    def mutate(self, mutants: Sequence[str]) -> None:
        self._argv = [sys.executable, "-P", "-m", "chaos.faults.mutants", ",".join(mutants), "api"]
        self._env = {**self._env, "PYTHONPATH": str(ROOT)}


@contextmanager
def running_fleet(logs: Path, *, sweepers: bool, mutants: Sequence[str]) -> Iterator[Fleet]:
    """The services take this process's COMPASS_* variables, but for those that name a place."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="compass-chaos-")))
        reaper = stack.enter_context(closing(Reaper()))
        redis = Redis(scratch / "redis", logs, reaper)
        postgres = Postgres(scratch / "postgres", new_passwords(), logs, reaper, durable=True)
        os.environ.update(
            COMPASS_DATABASE_URL=postgres.url(SERVICE, DATABASE),
            COMPASS_MIGRATION_DATABASE_URL=postgres.url(OWNER, DATABASE),
            COMPASS_REDIS_URL=redis.url,
            COMPASS_TLS_CERT_FILE="",
            COMPASS_TLS_KEY_FILE="",
            COMPASS_TLS_CA_FILE="",
            # The authors read each other for ever, which the loop breaker would stop.
            COMPASS_HOP_BUDGET=str(2**31 - 1),
        )
        os.environ.setdefault("COMPASS_REOFFER_SECONDS", str(_REOFFER_SECONDS))
        settings = load_settings()

        stack.callback(stop_together, [redis, postgres])
        start_together([redis, postgres])
        postgres.ensure_database(DATABASE)
        schema.migrate(settings)
        admin_keys = {}
        with closing(Database(settings)) as database:
            for workspace, admin in ADMINS.items():
                with database.transaction(None) as conn:
                    admin_keys[workspace] = workspaces.bootstrap(conn, workspace, admin)

        network = stack.enter_context(closing(Network()))
        services: list[Service] = []
        for command in ["api", "worker"] + ["sweeper"] * sweepers:
            for name in f"{command}-1", f"{command}-2":
                env = {**os.environ, "TMPDIR": str(scratch), "COMPASS_MIGRATION_DATABASE_URL": ""}
                for variable, store in (
                    ("COMPASS_DATABASE_URL", postgres),
                    ("COMPASS_REDIS_URL", redis),
                ):
                    address = network.open(f"{name}/{store.name}", store.port)
                    env[variable] = env[variable].replace(f"{HOST}:{store.port}", address)
                api_port = free_port() if command == "api" else None
                service = _Service(command, env, logs, reaper, api_port=api_port, name=name)
                if mutants and command == "api":
                    service.mutate(mutants)
                stack.callback(service.kill)
                services.append(service)
        start_together(services)
        redis_keys = RedisKeys(settings.redis_prefix)
        yield Fleet(postgres, redis, services, network, reaper, redis_keys, admin_keys)
