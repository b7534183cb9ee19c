"""Connections to PostgreSQL, and transactions that are confined to one workspace."""

import asyncio
import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Concatenate, NamedTuple, ParamSpec, Self, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.errors import FeatureNotSupported
from psycopg.types.string import TextLoader
from pydantic import SecretStr
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.util import await_only, greenlet_spawn

from compass_core.db.connection_shares import WAIT_SECONDS, ConnectionShares, Priority
from compass_core.db.errors import Contention, Race, ReadOnly, trouble_behind
from compass_core.db.queries import Statement, execute, fail
from compass_core.db.system_roots import find_system_roots
from compass_core.db.watchdog import ANSWER_SECONDS, Watchdog
from compass_core.ids import parse_id
from compass_core.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")

# Told the workspace and the channel, once a message that waits for routing there has committed.
OnQueued = Callable[[str, str], None]

_QUEUED = "compass.queued_channels"
_RETRIES = 2
_LOCK_WAIT = "500ms"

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


class _Opening(NamedTuple):
    """How a transaction takes its settings: in one message, since a round trip costs more than
    most statements do."""

    begin: str
    # A pipeline takes no list of statements.
    configure: str

    @classmethod
    def of(cls, *, gives_way: bool) -> Self:
        """One that `gives_way` raises Locked rather than wait long for a lock."""
        settings = (_SETTINGS | ({"lock_timeout": _LOCK_WAIT} if gives_way else {})).items()
        return cls(
            "BEGIN" + "".join(f"; SET LOCAL {name} = '{value}'" for name, value in settings),
            "SELECT set_config('compass.tenant_id', %s, true)"
            + "".join(f", set_config('{name}', '{value}', true)" for name, value in settings),
        )


def engine_url(url: SecretStr) -> sa.URL:
    find_system_roots(sa.make_url(url.get_secret_value()).query)
    return sa.make_url(url.get_secret_value()).set(drivername="postgresql+psycopg")


def _connect_options(settings: Settings) -> dict[str, Any]:
    return {
        "connect_timeout": ANSWER_SECONDS,
        "tcp_user_timeout": 15_000,
        "prepare_threshold": 1 if settings.database_prepared_statements else None,
        # A standby would refuse every post, and its old data would let revoked keys in.
        "target_session_attrs": "read-write",
    }


def _engine_options(settings: Settings) -> dict[str, Any]:
    return {
        "url": engine_url(settings.database_url),
        "pool_size": settings.database_pool_size,
        "max_overflow": 0,
        "pool_timeout": WAIT_SECONDS,
        "pool_use_lifo": True,
        # Every transaction here is ended by the block that began it.
        "pool_reset_on_return": None,
        "hide_parameters": True,
        "connect_args": _connect_options(settings),
        # `_transaction` sends its own BEGIN.
        "isolation_level": "AUTOCOMMIT",
    }


def _watchdog(engine: sa.Engine, settings: Settings, *, is_patient: bool) -> Watchdog:
    _, of_url = engine.dialect.create_connect_args(engine.url)
    options = {**of_url, **_connect_options(settings), "autocommit": True}
    return Watchdog(partial(psycopg.connect, **options), is_patient=is_patient)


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
    conn: sa.Connection, workspace_id: str | None, on_queued: OnQueued | None, opening: _Opening
) -> Iterator[None]:
    queued: set[str] = set()
    conn.info[_QUEUED] = queued
    with conn.begin():
        execute(conn, f"{opening.begin}; {_entering(workspace_id)}")
        yield
    if workspace_id is not None and on_queued is not None:
        for channel_id in queued:
            on_queued(workspace_id, channel_id)


@contextmanager
def _naming_trouble() -> Iterator[None]:
    try:
        yield
    except sa.exc.TimeoutError:
        raise Contention(f"no connection came free in {WAIT_SECONDS} s") from None
    except sa.exc.DBAPIError as error:
        if trouble := trouble_behind(error):
            raise trouble from error
        raise


def _driver(conn: sa.Connection) -> Any:
    return conn.connection.driver_connection


class Database:
    """For workers, the sweeper and commands. Create it after a fork, never before."""

    def __init__(
        self, settings: Settings, on_queued: OnQueued | None = None, *, gives_way: bool = False
    ) -> None:
        self._on_queued = on_queued
        self._opening = _Opening.of(gives_way=gives_way)
        self.engine = sa.create_engine(**_engine_options(settings))
        sa.event.listen(self.engine, "connect", _configure_connection)
        self._watchdog = _watchdog(self.engine, settings, is_patient=True)

    @contextmanager
    def transaction(self, workspace_id: str | None) -> Iterator[sa.Connection]:
        self._watchdog.refuse_in_outage()
        try:
            with (
                _naming_trouble(),
                self.engine.connect() as conn,
                self._watchdog.watching(_driver(conn).pgconn),
                _transaction(conn, workspace_id, self._on_queued, self._opening),
            ):
                yield conn
        except ReadOnly:
            self.engine.dispose()
            raise

    def close(self) -> None:
        self._watchdog.close()
        self.engine.dispose()


class AsyncDatabase:
    """For the API, which calls the same store functions without blocking its event loop."""

    def __init__(self, settings: Settings, on_queued: OnQueued) -> None:
        self._on_queued = on_queued
        self._priority = Priority.CALL
        self._opening = _Opening.of(gives_way=False)
        self._shares = ConnectionShares(settings.database_pool_size)
        self.engine = create_async_engine(**_engine_options(settings))
        sa.event.listen(self.engine.sync_engine, "connect", _configure_connection)
        self._watchdog = _watchdog(self.engine.sync_engine, settings, is_patient=False)

    def at(self, priority: Priority, *, gives_way: bool = False) -> Self:
        """The same connections, with another claim on them."""
        other = copy.copy(self)
        other._priority, other._opening = priority, _Opening.of(gives_way=gives_way)
        return other

    async def run(
        self,
        workspace_id: str | None,
        work: Callable[Concatenate[sa.Connection, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Call a store function in a transaction of its own."""

        def transact(conn: sa.Connection) -> T:
            with _transaction(conn, workspace_id, self._on_queued, self._opening):
                return work(conn, *args, **kwargs)

        return await self._retrying(workspace_id, transact)

    async def commit(self, workspace_id: str | None, statement: Statement[T]) -> T:
        """Make one statement a transaction, in one round trip where `run` would take three."""
        result: T
        (result,) = await self.commit_all(workspace_id, [statement])
        return result

    async def commit_all(
        self, workspace_id: str | None, statements: Sequence[Statement[Any]]
    ) -> list[Any]:
        """The same for several, which run in order."""

        def transact(conn: sa.Connection) -> list[Any]:
            try:
                return await_only(
                    _pipelined(_driver(conn), workspace_id, statements, self._opening)
                )
            except FeatureNotSupported as error:
                conn.invalidate()  # No rollback will forget its outdated statement.
                raise sa.exc.NotSupportedError(None, None, error) from error
            except psycopg.Error as error:
                fail(conn, error)
            except asyncio.CancelledError:
                conn.invalidate()
                raise

        return await self._retrying(workspace_id, transact)

    async def close(self) -> None:
        self._watchdog.close()
        await self.engine.dispose()

    async def _retrying(
        self, workspace_id: str | None, transact: Callable[[sa.Connection], T]
    ) -> T:
        async with self._shares.connection_slot(self._priority, workspace_id):
            for _ in range(_RETRIES):
                with suppress(Race):
                    return await self._attempt(transact)
            return await self._attempt(transact)

    async def _attempt(self, transact: Callable[[sa.Connection], T]) -> T:
        def with_connection() -> T:
            with (
                _naming_trouble(),
                self.engine.sync_engine.connect() as conn,
                self._watchdog.watching(_driver(conn).pgconn),
            ):
                return transact(conn)

        self._watchdog.refuse_in_outage()
        try:
            # All in one greenlet. An AsyncConnection would take three, and a task to close it.
            return await greenlet_spawn(with_connection)
        except ReadOnly:
            await self.engine.dispose()
            raise


async def _pipelined(
    driver: psycopg.AsyncConnection[Any],
    workspace_id: str | None,
    statements: Sequence[Statement[Any]],
    opening: _Opening,
) -> list[Any]:
    """With no BEGIN, the statements of a pipeline are one transaction, which ends with it."""
    async with driver.pipeline():
        await driver.execute(opening.configure, [workspace_id or ""])
        cursors = [await driver.execute(each.query.sql, each.parameters) for each in statements]
    return [
        each.read(each.query.named(cursor, await cursor.fetchall()))
        for each, cursor in zip(statements, cursors, strict=True)
    ]
