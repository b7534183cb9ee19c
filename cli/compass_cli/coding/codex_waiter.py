"""Waking Codex, in whichever session of the project is open."""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from compass_cli.coding import windows
from compass_cli.coding.calls import PATIENCE_SECONDS, Calls
from compass_cli.coding.codex_daemon import Openings, Thread, threads_in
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
        self._connection = connection
        os.makedirs(connection.folder, 0o700, exist_ok=True)
        # Each waiter that watches the daemon holds a share of this lock.
        self._lock = os.open(Path(connection.folder, "watched"), os.O_RDWR | os.O_CREAT, 0o600)
        # Before the older waiter is told to leave, so that no opening falls between the two.
        self._watch()
        super().__init__(connection, session_id, deadline)
        self._started_at = time.monotonic()
        self._has_daemon, self._woken_id = False, ""

    def close(self) -> None:
        self._openings.close()
        os.close(self._lock)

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

    def _watch(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        self._openings = Openings(self._note_opening)
        if self._openings.is_watching:
            with suppress(BlockingIOError):
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Nobody was watching, so any of them may have just been resumed.
                for each in threads_in(os.getcwd()) or ():
                    self._note_opening(each.id)
            fcntl.flock(self._lock, fcntl.LOCK_SH)

    def _note_opening(self, session_id: str) -> None:
        if any(each.id == session_id for each in threads_in(os.getcwd()) or ()):
            with held(self._connection, session_id, _QUEUE_SECONDS) as session:
                if windows.note_opening(self._connection, session_id, os.getcwd()):
                    session.state.was_just_opened = True

    def _choose(self, calls: Calls) -> str | None:
        """The open one that was used last, if it is idle."""
        if not self._openings.is_watching:
            self._openings.close()
            self._watch()
        threads = threads_in(os.getcwd())
        self._has_daemon = threads is not None
        for thread in threads or ():
            if thread.id not in windows.known_sessions(self._connection):
                self._note_opening(thread.id)
            self._follow(calls, thread)
        loaded = {each.id for each in threads or ()}
        known = windows.known_sessions(self._connection)
        open_ids = [each for each, is_open in known.items() if is_open and each in loaded]
        # It runs in its own window or an editor, unless the daemon has unloaded it.
        if self._session_id not in {"", *loaded} and known.get(self._session_id, True):
            open_ids.append(self._session_id)
        if not (open_ids or threads or time.monotonic() < self._started_at + _STARTING_SECONDS):
            self._deadline = 0
        # Between the two hooks of its first prompt, only the daemon knows that it is working.
        working = [each.id for each in threads or () if each.is_working]
        return open_ids[0] if open_ids and open_ids[0] not in working else None

    def _follow(self, calls: Calls, thread: Thread) -> None:
        """Does what Codex runs no hook for."""
        with held(self._connection, thread.id, 0) as session:
            exchange, state = Exchange(calls, session, say), session.state
            calls.allow(PATIENCE_SECONDS)
            if state.was_just_opened and not thread.is_working:
                exchange.session_opens()
            state.was_just_opened = False
            # A hook that has just run may be of a newer turn than the one that failed.
            if thread.has_failed and state.busy_until and session.age > _LOOK_SECONDS:
                exchange.turn_fails()
