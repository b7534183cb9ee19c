"""Waking Codex, in whichever session of the project is open."""

import os
import subprocess
import sys
import time
from pathlib import Path

from compass_cli.coding import codex
from compass_cli.coding.calls import PATIENCE_SECONDS, Calls
from compass_cli.coding.connection import Connection
from compass_cli.coding.exchange import NUDGE, Exchange
from compass_cli.coding.session import State, held
from compass_cli.coding.waking import Waiter, say
from compass_client import Batch

_LOOK_SECONDS = 1
_QUEUE_SECONDS = 30
# Codex starts its MCP servers before it lists the session.
_STARTING_SECONDS = 30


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


class CodexWaiter(Waiter):
    """Of the project in the working directory. With no session's id, it needs the daemon."""

    def __init__(self, connection: Connection, session_id: str, deadline: float) -> None:
        super().__init__(connection, session_id, deadline)
        self._started_at = time.monotonic()
        self._has_daemon, self._woken_id = False, ""

    def run(self) -> None:
        while self.until_mail():
            # A queued message passes for the user's own words, and any user can read a command
            # line. So it holds no mail: the hook hands that over when the turn begins.
            subprocess.run(
                ["codex", "queue", "--thread", self._woken_id, "--message", NUDGE],
                check=True,
                timeout=_QUEUE_SECONDS,
            )
            if not self._has_daemon:
                return

    def _wake(self, session_id: str, exchange: Exchange, state: State, batch: Batch) -> None:
        state.is_nudged, self._woken_id = True, session_id

    def _choose(self, calls: Calls) -> str | None:
        """The open one that was used last."""
        threads = codex.threads_in(os.getcwd())
        self._has_daemon = threads is not None
        open_ids = [each.id for each in threads or () if self._follow(calls, each)]
        if self._session_id and all(each.id != self._session_id for each in threads or ()):
            # It runs in its own window or an editor, unless the daemon has unloaded it.
            with held(self._connection, self._session_id, 0) as session:
                open_ids += [self._session_id] * session.state.is_open
        if not (open_ids or threads or time.monotonic() < self._started_at + _STARTING_SECONDS):
            self._deadline = 0
        return next(iter(open_ids), None)

    def _follow(self, calls: Calls, thread: codex.Thread) -> bool:
        """Does what Codex runs no hook for. Returns whether it is open."""
        with held(self._connection, thread.id, 0) as session:
            exchange, state = Exchange(calls, session, say), session.state
            calls.allow(PATIENCE_SECONDS)
            if codex.note_sighting(state, thread, os.getcwd()):
                exchange.abandon_turn()
            # A hook that has just run may be of a newer turn than the one that failed.
            if thread.has_failed and state.busy_until and session.age > _LOOK_SECONDS:
                exchange.turn_fails()
            return state.is_open
