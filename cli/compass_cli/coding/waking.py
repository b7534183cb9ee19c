"""Waking an idle harness session when its agent has mail."""

import os
import secrets
import select
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import grpc

from compass_cli.coding.calls import PATIENCE_SECONDS, Calls
from compass_cli.coding.connection import Connection
from compass_cli.coding.exchange import Exchange
from compass_cli.coding.session import held
from compass_client import Batch

NUDGE = "Compass mail has arrived for you. It is shown beside this message, or just before it."

# Between polls a waiter checks that it is still wanted.
_POLL_SECONDS = 5
_PAUSE_SECONDS = 0.5
_QUEUE_SECONDS = 30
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


def leave_codex_waiter(
    folder: str | None, connection: Connection, session_id: str, timeout: int
) -> None:
    """Codex waits for each of its hooks, so the waiting is left to a process of its own."""
    command = [sys.executable, "-P", "-m", "compass_cli", "wait", "--wake=codex"]
    command += [f"--codex-session={session_id}", f"--timeout={timeout}"]
    command += [f"--connection={folder}"] if folder else []
    os.makedirs(connection.folder, 0o700, exist_ok=True)
    with Path(connection.folder, "waiter.log").open("wb") as log:
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )


class Waiter:
    """A connection has one: every turn's end starts another, and the older then leaves."""

    def __init__(self, connection: Connection, session_id: str, deadline: float) -> None:
        self._connection = connection
        self._session_id = session_id
        self._deadline = deadline
        self._claim = Path(connection.folder, "waiter")
        self._token = f"{os.getpid()} {secrets.token_hex(8)}"
        os.makedirs(connection.folder, 0o700, exist_ok=True)
        self._claim.write_text(self._token)

    def wake_claude_code(self) -> bool:
        def show(exchange: Exchange, batch: Batch) -> None:
            if not exchange.wake(batch):
                _say(NUDGE)

        return self._on_mail(show)

    def wake_codex(self) -> None:
        # A queued message passes for the user's own words, and any user can read a command line.
        # So it holds no mail: the hook hands that over when the turn begins.
        if self._on_mail(Exchange.note_unshown):
            subprocess.run(
                ["codex", "queue", "--thread", self._session_id, "--message", NUDGE],
                check=True,
                timeout=_QUEUE_SECONDS,
            )

    def _on_mail(self, act: Callable[[Exchange, Batch], None]) -> bool:
        with closing(Calls(self._connection)) as calls:
            while True:
                # First of all too, to let the hook that was started with this waiter go ahead.
                time.sleep(_PAUSE_SECONDS)
                if not self._is_wanted():
                    return False
                try:
                    if self._look(calls, act):
                        return True
                except BlockingIOError:
                    continue
                except grpc.RpcError as error:
                    if error.code() in _REFUSALS:
                        raise

    def _look(self, calls: Calls, act: Callable[[Exchange, Batch], None]) -> bool:
        with held(self._connection, self._session_id, 0) as session:
            if time.time() < session.state.busy_until:
                return False
            # A turn that ended during an outage is still open.
            calls.allow(PATIENCE_SECONDS / 2)
            Exchange(calls, session, _say).settle()
            idle = dict(vars(session.state))
        batch = poll(calls, self._deadline)
        if batch is None or not self._is_wanted():
            return False
        with held(self._connection, self._session_id, 0) as session:
            # If a hook ran meanwhile, it may have handed over this very mail.
            if vars(session.state) != idle:
                return False
            calls.allow(PATIENCE_SECONDS)
            act(Exchange(calls, session, _say), batch)
        return True

    def _is_wanted(self) -> bool:
        try:
            is_newest = self._claim.read_text() == self._token
        except FileNotFoundError:
            return False
        return is_newest and time.monotonic() < self._deadline and not _has_lost_its_reader()


def _has_lost_its_reader() -> bool:
    """Whether the harness has gone. Polling on would make its agent seem to be listening."""
    watch = select.poll()
    watch.register(sys.stderr, select.POLLERR | select.POLLHUP)
    return bool(watch.poll(0))


def _say(text: str) -> None:
    sys.stderr.buffer.write(text.encode())
    sys.stderr.buffer.flush()
