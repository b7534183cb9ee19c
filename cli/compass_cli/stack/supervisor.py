"""Restarts children that die, and says why once."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from compass_cli.stack.child import Child
from compass_cli.stack.disk import why_full

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.5
# Short, because the usual cause of repeated exits is a database that is itself restarting.
_LONGEST_PAUSE_SECONDS = 4.0
_HEALTHY_AFTER_SECONDS = 30
# Free space goes up and down while PostgreSQL tries to recover.
_ROOMY_AFTER_SECONDS = 5


class _Watch:
    """Restarts at once the first time, and ever more slowly while the child keeps dying."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self._launched_at = time.monotonic()
        self._pause = 0.0
        # Since it last ran for long enough to count as healthy.
        self._reported = False
        self._launch_error = ""

    def check(self, *, disk_is_full: bool) -> None:
        age = time.monotonic() - self._launched_at
        if self._child.is_running():
            if age > _HEALTHY_AFTER_SECONDS:
                self._pause, self._reported, self._launch_error = 0.0, False, ""
        elif age >= self._pause:
            if not self._reported:
                cause = "the disk is full" if disk_is_full else self._child.why_ended()
                log.warning(
                    "%s exited: %s. Restarting it until it stays up.", self._child.name, cause
                )
                self._reported = True
            self._launched_at = time.monotonic()
            self._pause = min(self._pause * 2 or _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
            try:
                self._child.launch()
            except OSError as error:
                if str(error) != self._launch_error:
                    log.error("Cannot restart %s: %s", self._child.name, error)
                self._launch_error = str(error)


class _DiskWatch:
    """PostgreSQL may refuse every write without exiting, so the disk is watched by itself."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._full_at: float | None = None

    def check(self) -> bool:
        """Whether it is full."""
        if full := why_full(self._folder):
            if self._full_at is None:
                log.error("%s Until then, posts may be refused.", full)
            self._full_at = time.monotonic()
        elif self._full_at is not None and time.monotonic() - self._full_at > _ROOMY_AFTER_SECONDS:
            log.warning("The disk that holds %s has room again.", self._folder)
            self._full_at = None
        return full is not None


@contextmanager
def supervising(children: Sequence[Child], folder: Path) -> Iterator[None]:
    stopping = threading.Event()
    watches = [_Watch(child) for child in children]
    disk = _DiskWatch(folder)

    def supervise() -> None:
        while not stopping.wait(0.2):
            disk_is_full = disk.check()
            for watch in watches:
                watch.check(disk_is_full=disk_is_full)

    thread = threading.Thread(target=supervise, name="supervisor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
