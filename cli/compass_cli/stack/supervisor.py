"""Restarts children that die."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from compass_cli.stack.child import Child

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.5
# Short, because the usual cause of repeated exits is a database that is itself restarting.
_LONGEST_PAUSE_SECONDS = 4.0
_HEALTHY_AFTER_SECONDS = 30


class _Watch:
    """Restarts at once the first time, and ever more slowly while the child keeps dying."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self._launched_at = time.monotonic()
        self._pause = 0.0

    def check(self) -> None:
        age = time.monotonic() - self._launched_at
        if self._child.is_running():
            if age > _HEALTHY_AFTER_SECONDS:
                self._pause = 0.0
        elif age >= self._pause:
            log.warning("%s exited; restarting it. See %s", self._child.name, self._child.log_file)
            self._launched_at = time.monotonic()
            self._pause = min(self._pause * 2 or _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
            try:
                self._child.launch()
            except OSError as error:
                log.error("Cannot restart %s: %s", self._child.name, error)


@contextmanager
def supervising(children: Sequence[Child]) -> Iterator[None]:
    stopping = threading.Event()
    watches = [_Watch(child) for child in children]

    def supervise() -> None:
        while not stopping.wait(0.2):
            for watch in watches:
                watch.check()

    thread = threading.Thread(target=supervise, name="supervisor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
