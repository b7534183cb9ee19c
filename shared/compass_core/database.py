"""Connections to PostgreSQL, and transactions that are confined to one workspace."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.errors import DeadlockDetected, FeatureNotSupported
from psycopg.types.string import TextLoader
from pydantic import SecretStr
from sqlalchemy.ext.asyncio import create_async_engine

from compass_core.ids import parse_id
from compass_core.settings import Settings
from compass_core.store.queries import AnyRow, Statement, execute, fail

P = ParamSpec("P")
T = TypeVar("T")

# The database is down, slow or contended. Nothing is wrong with the request: try it again.
OUTAGES = (
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.InternalError,
    sa.exc.TimeoutError,
    # A migration added a column under a prepared `SELECT *`. The rollback forgets the statement.
    sa.exc.NotSupportedError,
)

# Told the workspace and the channel, once a message that waits for routing there has committed.
OnQueued = Callable[[str, str], None]

_QUEUED = "compass.queued_channels"
_RETRIES = 2

# Each is local to its transaction, so nothing outlives it on a pooled connection.
_SETTINGS = {
    # Queries are written so that one index plan suits any size. Planning once is then safe, even
    # when the plan is made while the tables are still empty.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    # Slower for a probe, and unlike an index scan they never skip a queue's dead rows.
    "enable_bitmapscan": "off",
    # Recursive queries inflate cost estimates enough to trigger compilation.
    "jit": "off",
    "statement_timeout": "30s",
    # A frozen process must not keep a channel locked.
    "idle_in_transaction_session_timeout": "5s",
}
# Sent as one message, since a round trip costs more than most statements do.
_BEGIN = "BEGIN; " + "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in _SETTINGS.items())
# A pipeline takes no such list.
_CONFIGURE = "SELECT set_config('compass.tenant_id', %s, true), " + ", ".join(
    f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items()
)


def engine_url(url: SecretStr) -> sa.URL:
    return sa.make_url(url.get_secret_value()).set(drivername="postgresql+psycopg")


def _engine_options(settings: Settings) -> dict[str, Any]:
    return {
        "url": engine_url(settings.database_url),
        "pool_size": settings.database_pool_size,
        "max_overflow": 0,
        "pool_timeout": 10,
        "pool_use_lifo": True,
        # Every transaction here is ended by the block that began it.
        "pool_reset_on_return": None,
        "hide_parameters": True,
        "connect_args": {
            "connect_timeout": 5,
            "tcp_user_timeout": 15_000,
            "prepare_threshold": 1 if settings.database_prepared_statements else None,
        },
        # `_transaction` sends its own BEGIN.
        "isolation_level": "AUTOCOMMIT",
    }


def _configure_connection(dbapi_connection: Any, _record: object) -> None:
    connection = getattr(dbapi_connection, "driver_connection", dbapi_connection)
    connection.adapters.register_loader("uuid", TextLoader)
    connection.prepared_max = 500


def _entering(workspace_id: str | None) -> str:
    # SET takes no parameters. parse_id lets nothing through but a UUID.
    return f"SET LOCAL compass.tenant_id = '{parse_id(workspace_id) if workspace_id else ''}'"


def enter_workspace(conn: sa.Connection, workspace_id: str | None) -> None:
    """Confine the rest of the transaction to a workspace. With None, it sees no tenant rows."""
    execute(conn, _entering(workspace_id))


def route_after_commit(conn: sa.Connection, channel_id: str) -> None:
    """Call on marking a message to route, so that it need not wait for the sweeper."""
    conn.info[_QUEUED].add(channel_id)


@contextmanager
def _transaction(
    conn: sa.Connection, workspace_id: str | None, on_queued: OnQueued | None
) -> Iterator[None]:
    queued: set[str] = set()
    conn.info[_QUEUED] = queued
    with conn.begin():
        execute(conn, f"{_BEGIN}; {_entering(workspace_id)}")
        yield
    if workspace_id is not None and on_queued is not None:
        for channel_id in queued:
            on_queued(workspace_id, channel_id)


class Database:
    """For workers, the sweeper and commands. Create it after a fork, never before."""

    def __init__(self, settings: Settings, on_queued: OnQueued | None = None) -> None:
        self._on_queued = on_queued
        self.engine = sa.create_engine(**_engine_options(settings))
        sa.event.listen(self.engine, "connect", _configure_connection)

    @contextmanager
    def transaction(self, workspace_id: str | None) -> Iterator[sa.Connection]:
        with self.engine.connect() as conn, _transaction(conn, workspace_id, self._on_queued):
            yield conn

    def close(self) -> None:
        self.engine.dispose()


class AsyncDatabase:
    """For the API, which calls the same store functions without blocking its event loop."""

    def __init__(self, settings: Settings, on_queued: OnQueued) -> None:
        self._on_queued = on_queued
        self.engine = create_async_engine(**_engine_options(settings))
        sa.event.listen(self.engine.sync_engine, "connect", _configure_connection)

    async def run(
        self,
        workspace_id: str | None,
        work: Callable[Concatenate[sa.Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Call a store function in a transaction of its own, again if a race undoes it."""

        def transact(conn: sa.Connection, retries: int = _RETRIES) -> T:
            try:
                with _transaction(conn, workspace_id, self._on_queued):
                    return work(conn, *args, **kwargs)
            except sa.exc.DBAPIError as error:
                if retries and isinstance(error.orig, DeadlockDetected | FeatureNotSupported):
                    return transact(conn, retries - 1)
                raise

        async with self.engine.connect() as conn:
            return await conn.run_sync(transact)

    async def commit(
        self, workspace_id: str | None, statement: Statement[T], retries: int = _RETRIES
    ) -> T:
        """Make one statement a transaction, in one round trip where `run` would take three."""
        async with self.engine.connect() as conn:
            driver: Any = (await conn.get_raw_connection()).driver_connection
            try:
                return statement.read(await _pipelined(driver, workspace_id, statement))
            except psycopg.Error as error:
                if isinstance(error, FeatureNotSupported):
                    await conn.invalidate()  # No rollback will forget its outdated statement.
                    if not retries:
                        raise sa.exc.NotSupportedError(None, None, error) from error
                elif not (retries and isinstance(error, DeadlockDetected)):
                    await conn.run_sync(fail, error)
            except asyncio.CancelledError:
                await conn.invalidate()
                raise
        return await self.commit(workspace_id, statement, retries - 1)

    async def close(self) -> None:
        await self.engine.dispose()


async def _pipelined(
    driver: psycopg.AsyncConnection[Any], workspace_id: str | None, statement: Statement[Any]
) -> list[AnyRow]:
    """With no BEGIN, the statements of a pipeline are one transaction, which ends with it."""
    cursor = driver.cursor()
    async with driver.pipeline():
        await driver.execute(_CONFIGURE, [workspace_id or ""])
        await cursor.execute(statement.query.sql, statement.parameters)
    return statement.query.named(cursor, await cursor.fetchall())
