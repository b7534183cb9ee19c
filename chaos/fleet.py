"""The processes under test: PostgreSQL, Redis and two of each service, all on loopback."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, LiteralString

import psycopg

from compass_cli.stack.child import Child, start_together, stop_together
from compass_cli.stack.ports import free_port
from compass_cli.stack.postgres import OWNER, SERVICE, SUPERUSER, Postgres, new_passwords
from compass_cli.stack.reaper import Reaper
from compass_cli.stack.redis import Redis
from compass_cli.stack.service import Service
from compass_core import schema
from compass_core.database import Database
from compass_core.redis_keys import RedisKeys
from compass_core.settings import load_settings
from compass_core.store import workspaces

DATABASE = "compass"
WORKSPACE = "main"


@dataclass(frozen=True)
class Fleet:
    postgres: Postgres
    redis: Redis
    services: list[Service]
    redis_keys: RedisKeys
    admin_key: str = field(repr=False)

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
        ((workspace_id,),) = self.inspect("SELECT id::text FROM workspaces")
        with self.redis.client() as redis:
            redis.set(self.redis_keys.route_requested(workspace_id, channel_id), 1)


@contextmanager
def running_fleet(logs: Path, *, sweepers: bool) -> Iterator[Fleet]:
    """The services take this process's COMPASS_* variables, but for those that name a place."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="compass-chaos-")))
        reaper = stack.enter_context(closing(Reaper()))
        redis = Redis(scratch / "redis", logs, reaper)
        # Only processes crash here, and the kernel keeps what they wrote, so fsync adds nothing.
        postgres = Postgres(scratch / "postgres", new_passwords(), logs, reaper, durable=False)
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
        settings = load_settings()

        stack.callback(stop_together, [redis, postgres])
        start_together([redis, postgres])
        postgres.ensure_database(DATABASE)
        schema.migrate(settings)
        with closing(Database(settings)) as database, database.transaction(None) as conn:
            admin_key = workspaces.bootstrap(conn, WORKSPACE, "admin")

        env = {**os.environ, "TMPDIR": str(scratch), "COMPASS_MIGRATION_DATABASE_URL": ""}
        services = [
            Service(
                command,
                env,
                logs,
                reaper,
                api_port=free_port() if command == "api" else None,
                name=f"{command}-{number}",
            )
            for command in ["api", "worker"] + ["sweeper"] * sweepers
            for number in (1, 2)
        ]
        for service in services:
            stack.callback(service.kill)
        start_together(services)
        yield Fleet(postgres, redis, services, RedisKeys(settings.redis_prefix), admin_key)
