"""Faults that are done to the run's own PostgreSQL and Redis by command."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from chaos.stage.fleet import DATABASE
from compass_cli.stack.ports import HOST
from compass_cli.stack.postgres import Postgres
from compass_cli.stack.redis import Redis

_END_CONNECTIONS = (
    f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{DATABASE}'"
)
_RELOAD = "SELECT pg_reload_conf()"


async def cut_postgres(postgres: Postgres) -> None:
    await _tell_postgres(postgres, _END_CONNECTIONS)


@asynccontextmanager
async def readonly_postgres(postgres: Postgres, *, reconnected: bool) -> AsyncIterator[None]:
    """Connections that came up read-only stay so afterwards, as those to a demoted primary do."""
    alter = f"ALTER DATABASE {DATABASE}" if reconnected else "ALTER SYSTEM"
    await _tell_postgres(
        postgres,
        f"{alter} SET default_transaction_read_only = on",
        _END_CONNECTIONS if reconnected else _RELOAD,
    )
    yield
    await _tell_postgres(postgres, f"{alter} RESET default_transaction_read_only", _RELOAD)


async def empty_redis(redis: Redis) -> None:
    await _tell_redis(redis, "FLUSHALL")


async def cut_redis(redis: Redis) -> None:
    await _tell_redis(redis, "CLIENT KILL TYPE normal", "CLIENT KILL TYPE pubsub")


@asynccontextmanager
async def readonly_redis(redis: Redis) -> AsyncIterator[None]:
    """It is made the replica of a port that is held here, so that no other program can answer."""
    with socket.socket() as primary:
        primary.bind((HOST, 0))
        await _tell_redis(redis, f"REPLICAOF {HOST} {primary.getsockname()[1]}")
        yield
        await _tell_redis(redis, "REPLICAOF NO ONE")


async def _tell_postgres(postgres: Postgres, *statements: str) -> None:
    def tell() -> None:
        with postgres.connect_as_superuser() as conn:
            for statement in statements:
                conn.execute(statement.encode())

    await asyncio.to_thread(tell)


async def _tell_redis(redis: Redis, *commands: str) -> None:
    def tell() -> None:
        with redis.client() as client:
            for command in commands:
                client.execute_command(*command.split())

    await asyncio.to_thread(tell)
