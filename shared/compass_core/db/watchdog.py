"""Ends waits for answers that PostgreSQL will never send.

The kernel of a frozen server still acknowledges packets, so no TCP timeout fires, and a deadline
could not tell it from a slow statement. So when a wait grows long, a thread asks the server about
it on a new connection.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.pq.abc import PGconn

from compass_core.db.errors import Outage

# How long the server has to accept a connection, or to answer the watchdog.
ANSWER_SECONDS = 4

_LOOK_SECONDS = 0.5
_LONG_WAIT_SECONDS = 1
# Past the statement timeout.
_LONGEST_WAIT_SECONDS = 35
_COMMITS_HANG = f"""
SELECT count(*) > 0 FROM pg_stat_activity
WHERE usename = current_user AND wait_event = 'SyncRep'
  AND state_change < now() - interval '{ANSWER_SECONDS} s'
"""
# Behind a pooler, the pids that clients know are not the server's, and none can be vouched for.
_NOT_WORKING = f"""
SELECT asked.pid FROM unnest(%s::integer[]) AS asked (pid) LEFT JOIN pg_stat_activity a USING (pid)
WHERE pg_backend_pid() = %s AND (
    a.pid IS NULL
    OR starts_with(a.state, 'idle') AND a.state_change < now() - interval '{_LONG_WAIT_SECONDS} s'
)
"""


def check_commits(execute: Callable[[str], Any]) -> None:
    if execute(_COMMITS_HANG).fetchone() == (True,):
        raise Outage("commits wait for a synchronous standby that does not answer")


class Watchdog:
    def __init__(self, connect: Callable[[], psycopg.Connection[Any]], *, is_patient: bool) -> None:
        """A pooler that lets the watchdog in and does not answer may be full, or its server frozen.
        Only work that has no caller waiting for it can afford to find out which."""
        self._connect = connect
        self._is_patient = is_patient
        self._in_use_since: dict[PGconn, float] = {}
        # Why no work is let through, while none is.
        self._outage = ""
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="database-watchdog", daemon=True).start()

    def refuse_in_outage(self) -> None:
        if outage := self._outage:
            raise Outage(outage)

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
        while not self._closed.wait(_LOOK_SECONDS):
            long_ago = time.monotonic() - _LONG_WAIT_SECONDS
            waiting = {
                (connection, since): pid
                for connection, since in self._in_use_since.copy().items()
                if since < long_ago and (pid := _awaited_backend(connection))
            }
            if not (waiting or self._outage):
                continue
            try:
                lost, self._outage = self._lost_backends(waiting), ""
            except Outage as outage:
                lost, self._outage = [], str(outage)
            for connection, since in self._in_use_since.copy().items():
                pid = waiting.get((connection, since))
                if self._outage or (pid in lost and _awaited_backend(connection)):
                    _cut(connection)

    def _lost_backends(self, waiting: Mapping[tuple[PGconn, float], int]) -> list[int]:
        """Those that are gone or have nothing to do. Raises Outage if no work can finish."""
        conn, began = None, time.monotonic()
        try:
            with self._connect() as conn, _cut_after(ANSWER_SECONDS, conn.pgconn):
                # Cutting these alone would leave a backend behind for each, until none was free.
                check_commits(conn.execute)
                rows = conn.execute(_NOT_WORKING, [list(waiting.values()), conn.info.backend_pid])
                return [pid for (pid,) in rows]
        except psycopg.Error:
            # By the time taken, since with several servers the error is only the last one's.
            is_silent = time.monotonic() - began >= ANSWER_SECONDS
            if is_silent and (conn is None or not self._is_patient):
                raise Outage(f"PostgreSQL has not answered for {ANSWER_SECONDS} s") from None
            # Something is there, though it refused the connection or kept the question waiting.
            too_long_ago = time.monotonic() - _LONGEST_WAIT_SECONDS
            return [pid for (_, since), pid in waiting.items() if since < too_long_ago]


@contextmanager
def _cut_after(seconds: float, connection: PGconn) -> Iterator[None]:
    deadline = threading.Timer(seconds, _cut, [connection])
    deadline.daemon = True
    deadline.start()
    try:
        yield
    finally:
        deadline.cancel()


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
