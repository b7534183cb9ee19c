"""Ends waits for answers that PostgreSQL will never send.

The kernel of a frozen server still acknowledges packets, so no TCP timeout fires, and a deadline
could not tell it from a slow statement. So when a wait grows long, a thread asks the server about
it on a new connection.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.pq.abc import PGconn

from compass_core.database_errors import Outage

# How long the server has to accept a connection, or to answer the watchdog.
ANSWER_SECONDS = 4

_LOOK_SECONDS = 0.5
_LONG_WAIT_SECONDS = 1
# Behind a pooler, the pids that clients know are not the server's, and none can be vouched for.
_NOT_WORKING = f"""
SELECT asked.pid FROM unnest(%s::integer[]) AS asked (pid) LEFT JOIN pg_stat_activity a USING (pid)
WHERE pg_backend_pid() = %s AND (
    a.pid IS NULL
    OR starts_with(a.state, 'idle') AND a.state_change < now() - interval '{_LONG_WAIT_SECONDS} s'
)
"""


class Watchdog:
    def __init__(self, connect: Callable[[], psycopg.Connection[Any]]) -> None:
        self._connect = connect
        self._in_use_since: dict[PGconn, float] = {}
        self._is_silent = False
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="database-watchdog", daemon=True).start()

    def refuse_while_silent(self) -> None:
        if self._is_silent:
            raise Outage(f"PostgreSQL has not answered for over {ANSWER_SECONDS} s")

    @contextmanager
    def watching(self, connection: PGconn) -> Iterator[None]:
        self._in_use_since[connection] = time.monotonic()
        try:
            yield
        finally:
            self._in_use_since.pop(connection, None)

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(0 if self._is_silent else _LOOK_SECONDS):
            long_ago = time.monotonic() - _LONG_WAIT_SECONDS
            waiting = {
                (connection, since): pid
                for connection, since in self._in_use_since.copy().items()
                if since < long_ago and (pid := _awaited_backend(connection))
            }
            if not (waiting or self._is_silent):
                continue
            lost = self._not_working(waiting.values())
            self._is_silent = lost is None
            for connection, since in self._in_use_since.copy().items():
                pid = waiting.get((connection, since))
                if lost is None or (pid in lost and _awaited_backend(connection)):
                    _cut(connection)

    def _not_working(self, pids: Collection[int]) -> list[int] | None:
        """Those of these backends that are gone or have nothing to do. None if nobody answers."""
        answer_by = time.monotonic() + ANSWER_SECONDS
        try:
            with self._connect() as conn:
                deadline = threading.Timer(answer_by - time.monotonic(), _cut, [conn.pgconn])
                deadline.start()
                try:
                    rows = conn.execute(_NOT_WORKING, [list(pids), conn.info.backend_pid])
                    return [pid for (pid,) in rows]
                finally:
                    deadline.cancel()
        except psycopg.Error:
            # A prompt refusal, such as for too many connections, is an answer.
            return None if time.monotonic() >= answer_by else []


@contextmanager
def _socket_of(connection: PGconn) -> Iterator[socket.socket]:
    with socket.socket(fileno=os.dup(connection.socket)) as duplicate:
        # Raises if its owner has just closed it, when the number may be another file's by now.
        _ = connection.socket
        yield duplicate


def _awaited_backend(connection: PGconn) -> int | None:
    """The pid of the backend from which it expects an answer that has not come."""
    with suppress(psycopg.Error, OSError):
        if connection.transaction_status == TransactionStatus.ACTIVE:
            with _socket_of(connection) as duplicate:
                try:
                    duplicate.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
                except BlockingIOError:
                    return connection.backend_pid
    return None


def _cut(connection: PGconn) -> None:
    """Whoever waits on it, in a thread or on an event loop, finds it closed by the server."""
    with suppress(psycopg.Error, OSError), _socket_of(connection) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)
