"""Waking an idle harness session when its agent has mail."""

import os
import secrets
import select
import sys
import time
from abc import ABC, abstractmethod
from contextlib import closing
from pathlib import Path

import grpc

from compass_cli.coding.calls import PATIENCE_SECONDS, Calls
from compass_cli.coding.connection import Connection
from compass_cli.coding.exchange import NUDGE, Exchange
from compass_cli.coding.session import State, held
from compass_client import Batch

# Between polls a waiter checks that it is still wanted.
_POLL_SECONDS = 5
_PAUSE_SECONDS = 0.5
# Any other failure may pass, and nobody is there to start a waiter again.
_REFUSALS = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.NOT_FOUND,
)


def poll(calls: Calls, deadline: float) -> Batch | None:
    wait = min(max(deadline - time.monotonic(), 0), _POLL_SECONDS)
    calls.allow(wait + 5 * PATIENCE_SECONDS)
    return calls.fetch(wait)


class Waiter(ABC):
    """A connection has one: every turn's end starts another, and the older then leaves."""

    def __init__(self, connection: Connection, session_id: str, deadline: float) -> None:
        self._connection = connection
        self._session_id = session_id
        self._deadline = deadline
        self._claim = Path(connection.folder, "waiter")
        self._token = f"{os.getpid()} {secrets.token_hex(8)}"
        os.makedirs(connection.folder, 0o700, exist_ok=True)
        self._claim.write_text(self._token)

    @abstractmethod
    def _choose(self, calls: Calls) -> str | None:
        """The session to wake, if there is one."""

    @abstractmethod
    def _wake(self, session_id: str, exchange: Exchange, state: State, batch: Batch) -> None: ...

    def until_mail(self) -> bool:
        """False if it has left without any."""
        with closing(Calls(self._connection)) as calls:
            while True:
                # First of all too, to let the hook that was started with this waiter go ahead.
                time.sleep(_PAUSE_SECONDS)
                if not self._is_wanted():
                    return False
                try:
                    if self._look(calls):
                        return True
                except BlockingIOError:
                    continue
                except grpc.RpcError as error:
                    if error.code() in _REFUSALS:
                        raise

    def _look(self, calls: Calls) -> bool:
        if (session_id := self._choose(calls)) is None:
            return False
        with held(self._connection, session_id, 0) as session:
            if session.state.is_nudged or time.time() < session.state.busy_until:
                return False
            # A turn that ended during an outage is still open.
            calls.allow(PATIENCE_SECONDS / 2)
            Exchange(calls, session, say).settle()
            idle = dict(vars(session.state))
        batch = poll(calls, self._deadline)
        if batch is None or not self._is_wanted():
            return False
        is_still_chosen = self._choose(calls) == session_id
        with held(self._connection, session_id, 0) as session:
            # If a hook ran meanwhile, it may have handed over this very mail.
            if vars(session.state) != idle:
                return False
            calls.allow(PATIENCE_SECONDS)
            exchange = Exchange(calls, session, say)
            if not (exchange.is_worth_a_wake(batch) and is_still_chosen):
                return False
            self._wake(session_id, exchange, session.state, batch)
        return True

    def _is_wanted(self) -> bool:
        try:
            is_newest = self._claim.read_text() == self._token
        except FileNotFoundError:
            return False
        return is_newest and time.monotonic() < self._deadline and not _has_lost_its_reader()


class ClaudeCodeWaiter(Waiter):
    def _choose(self, calls: Calls) -> str:
        return self._session_id

    def _wake(self, session_id: str, exchange: Exchange, state: State, batch: Batch) -> None:
        if not exchange.wake(batch):
            say(NUDGE)


def _has_lost_its_reader() -> bool:
    """Whether the harness has gone. Polling on would make its agent seem to be listening."""
    watch = select.poll()
    watch.register(sys.stderr, select.POLLERR | select.POLLHUP)
    return bool(watch.poll(0))


def say(text: str) -> None:
    sys.stderr.buffer.write(text.encode())
    sys.stderr.buffer.flush()
