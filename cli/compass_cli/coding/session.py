"""What the hook calls of one harness session remember, in a file that one of them holds at a time.

Losing the file loses no mail: whatever was not acked comes again.
"""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from compass_cli.coding import windows
from compass_cli.coding.connection import Connection, digest

_KEEP_SECONDS = 30 * 24 * 3_600


class State:
    def __init__(self) -> None:
        # The turn that this session has open at Compass.
        self.turn_id = ""
        self.renewed_at = 0.0
        # The session is not to be woken before this, as it is working.
        self.busy_until = 0.0
        # Until this only a new steer wakes it, as its model's API has just failed.
        self.rests_until = 0.0
        # Of Codex: it was queued a wake, and no hook has run since.
        self.is_nudged = False
        # Of Codex: it was started or resumed, and nothing has been done about that.
        self.was_just_opened = False
        # Mid-turn calls leave a silent Compass alone until this.
        self.silent_until = 0.0
        self.continuations = 0
        # Message ids: fetched for the first time and not shown; printed; known to have arrived.
        self.unshown: list[str] = []
        self.printed: list[str] = []
        self.arrived: list[str] = []
        # Printed as the session started, which the model reads with the first prompt.
        self.printed_at_start: list[str] = []
        # Printed after a single tool, so only a stop shows that the model has read them.
        self.printed_after_tools: list[str] = []


class Session:
    def __init__(self, descriptor: int, is_unseen: Callable[[], bool]) -> None:
        self._descriptor, self.is_unseen = descriptor, is_unseen
        self._saved = os.pread(descriptor, os.fstat(descriptor).st_size, 0)
        self.state = State()
        with suppress(ValueError, TypeError):
            vars(self.state).update(json.loads(self._saved))

    @property
    def age(self) -> float:
        """The seconds since it last changed."""
        return time.time() - os.fstat(self._descriptor).st_mtime

    def save(self) -> None:
        text = json.dumps(vars(self.state)).encode()
        if text != self._saved:
            os.pwrite(self._descriptor, text, 0)
            os.ftruncate(self._descriptor, len(text))
            self._saved = text


@contextmanager
def held(connection: Connection, session_id: str, patience: float) -> Iterator[Session]:
    """Raises BlockingIOError if another call holds it for longer than `patience` seconds."""
    os.makedirs(_folder(connection), 0o700, exist_ok=True)
    path = os.path.join(_folder(connection), digest(session_id))
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        _lock(descriptor, time.monotonic() + patience)
        session = Session(descriptor, lambda: windows.is_unseen(connection, session_id))
        try:
            yield session
        finally:
            session.save()
    finally:
        os.close(descriptor)


def forget_old_sessions(connection: Connection) -> None:
    with suppress(FileNotFoundError), os.scandir(_folder(connection)) as files:
        for file in files:
            if file.stat().st_mtime < time.time() - _KEEP_SECONDS:
                os.unlink(file)


def _folder(connection: Connection) -> str:
    return os.path.join(connection.folder, "sessions")


def _lock(descriptor: int, deadline: float) -> None:
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.02)
