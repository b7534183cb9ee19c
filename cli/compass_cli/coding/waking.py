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

from compass_cli.coding import codex
from compass_cli.coding.calls import PATIENCE_SECONDS, Calls
from compass_cli.coding.connection import Connection
from compass_cli.coding.exchange import NUDGE, Exchange
from compass_cli.coding.session import State, held
from compass_client import Batch

# Between polls a waiter checks that it is still wanted.
_POLL_SECONDS = 5
_PAUSE_SECONDS = 0.5
_LOOK_SECONDS = 1
_QUEUE_SECONDS = 30
# Codex starts its MCP servers before it lists the session.
_STARTING_SECONDS = 30
# Any other failure may pass, and nobody is there to start a waiter again.
_REFUSALS = (
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.NOT_FOUND,
)

# The session to wake, if there is one.
Choose = Callable[[Calls], str | None]
Act = Callable[[str, Exchange, State, Batch], None]


def poll(calls: Calls, deadline: float) -> Batch | None:
    wait = min(max(deadline - time.monotonic(), 0), _POLL_SECONDS)
    calls.allow(wait + 5 * PATIENCE_SECONDS)
    return calls.fetch(wait)


def leave_codex_waiter(
    folder: str | None, connection: Connection, session_id: str, project: str, timeout: int
) -> None:
    """Codex waits for each of its hooks, so the waiting is left to a process of its own."""
    command = [sys.executable, "-P", "-m", "compass_cli", "wait", "--wake=codex"]
    command += [f"--codex-session={session_id}", f"--timeout={timeout}"]
    command += [f"--connection={os.path.abspath(folder)}"] if folder else []
    os.makedirs(connection.folder, 0o700, exist_ok=True)
    with Path(connection.folder, "waiter.log").open("wb") as log:
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=project or None,
            start_new_session=True,
        )


class Waiter:
    """A connection has one: every turn's end starts another, and the older then leaves."""

    def __init__(self, connection: Connection, session_id: str, deadline: float) -> None:
        self._connection = connection
        self._session_id = session_id
        self._started_at, self._deadline = time.monotonic(), deadline
        self._has_daemon, self._woken_id = False, ""
        self._claim = Path(connection.folder, "waiter")
        self._token = f"{os.getpid()} {secrets.token_hex(8)}"
        os.makedirs(connection.folder, 0o700, exist_ok=True)
        self._claim.write_text(self._token)

    def wake_claude_code(self) -> bool:
        def show(session_id: str, exchange: Exchange, state: State, batch: Batch) -> None:
            if not exchange.wake(batch):
                _say(NUDGE)

        return self._on_mail(lambda _: self._session_id, show)

    def wake_codex(self) -> None:
        """Of the project in the working directory. It stays for as long as Codex's daemon does."""

        def mark(session_id: str, exchange: Exchange, state: State, batch: Batch) -> None:
            state.is_nudged, self._woken_id = True, session_id

        while self._on_mail(self._open_codex_session, mark):
            # A queued message passes for the user's own words, and any user can read a command
            # line. So it holds no mail: the hook hands that over when the turn begins.
            subprocess.run(
                ["codex", "queue", "--thread", self._woken_id, "--message", NUDGE],
                check=True,
                timeout=_QUEUE_SECONDS,
            )
            if not self._has_daemon:
                return

    def _open_codex_session(self, calls: Calls) -> str | None:
        """The one that was used last. On the way it ends the turns that Codex left open."""
        threads = codex.threads_in(project := os.getcwd())
        self._has_daemon, open_ids = threads is not None, []
        for thread in threads or ():
            with held(self._connection, thread.id, 0) as session:
                calls.allow(PATIENCE_SECONDS)
                if codex.note_sighting(state := session.state, thread, project):
                    Exchange(calls, session, _say).abandon_turn()
                # No hook runs after an error of the model's API.
                if thread.has_failed and state.busy_until and session.age > _LOOK_SECONDS:
                    Exchange(calls, session, _say).turn_fails()
                open_ids += [thread.id] * state.is_open
        if self._session_id and all(each.id != self._session_id for each in threads or ()):
            with held(self._connection, self._session_id, 0) as session:
                # It runs in its own window, or an editor. Those of the daemon have been unloaded.
                open_ids += [self._session_id] * (session.state.is_open and not open_ids)
        if not (open_ids or threads or time.monotonic() < self._started_at + _STARTING_SECONDS):
            self._deadline = 0
        return next(iter(open_ids), None)

    def _on_mail(self, choose: Choose, act: Act) -> bool:
        with closing(Calls(self._connection)) as calls:
            while True:
                # First of all too, to let the hook that was started with this waiter go ahead.
                time.sleep(_LOOK_SECONDS if self._has_daemon else _PAUSE_SECONDS)
                if not self._is_wanted():
                    return False
                try:
                    if self._look(calls, choose, act):
                        return True
                except BlockingIOError:
                    continue
                except grpc.RpcError as error:
                    if error.code() in _REFUSALS:
                        raise

    def _look(self, calls: Calls, choose: Choose, act: Act) -> bool:
        if (session_id := choose(calls)) is None:
            return False
        with held(self._connection, session_id, 0) as session:
            if session.state.is_nudged or time.time() < session.state.busy_until:
                return False
            # A turn that ended during an outage is still open.
            calls.allow(PATIENCE_SECONDS / 2)
            Exchange(calls, session, _say).settle()
            idle = dict(vars(session.state))
        batch = poll(calls, self._deadline)
        if batch is None or not self._is_wanted():
            return False
        is_still_chosen = choose(calls) == session_id
        with held(self._connection, session_id, 0) as session:
            # If a hook ran meanwhile, it may have handed over this very mail.
            if vars(session.state) != idle:
                return False
            calls.allow(PATIENCE_SECONDS)
            exchange = Exchange(calls, session, _say)
            if not (exchange.is_worth_a_wake(batch) and is_still_chosen):
                return False
            act(session_id, exchange, session.state, batch)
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
