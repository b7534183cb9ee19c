"""Connections to PostgreSQL, and transactions that are confined to one workspace."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from psycopg.errors import DeadlockDetected, FeatureNotSupported
from psycopg.types.string import TextLoader
from pydantic import SecretStr
from sqlalchemy.ext.asyncio import create_async_engine

from compass_core.ids import parse_id
from compass_core.settings import Settings
from compass_core.store.queries import load_queries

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

_SQL = load_queries(__file__)
_QUEUED = "compass.queued_channels"


def engine_url(url: SecretStr) -> sa.URL:
    return sa.make_url(url.get_secret_value()).set(drivername="postgresql+psycopg")


def _engine_options(settings: Settings) -> dict[str, Any]:
    return {
        "url": engine_url(settings.database_url),
        "pool_size": settings.database_pool_size,
        "max_overflow": 0,
        "pool_timeout": 10,
        "pool_use_lifo": True,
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
    conn.exec_driver_sql(_entering(workspace_id))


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
        conn.exec_driver_sql(f"{_SQL['Begin'].sql}; {_entering(workspace_id)}")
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

        def transact(conn: sa.Connection, retries: int = 2) -> T:
            try:
                with _transaction(conn, workspace_id, self._on_queued):
                    return work(conn, *args, **kwargs)
            except sa.exc.DBAPIError as error:
                if retries and isinstance(error.orig, DeadlockDetected | FeatureNotSupported):
                    return transact(conn, retries - 1)
                raise

        async with self.engine.connect() as conn:
            return await conn.run_sync(transact)

    async def close(self) -> None:
        await self.engine.dispose()
