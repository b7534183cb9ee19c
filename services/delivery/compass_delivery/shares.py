"""Shares the waker's threads among workspaces, so that silent endpoints delay only their own."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class ThreadShares:
    """A workspace gets a thread while it holds fewer than are free: of 32, first 16, then 8."""

    def __init__(self, threads: int, patience_seconds: float) -> None:
        self._free = threads
        self._patience = patience_seconds
        # By workspace: when each of its running tasks began, oldest first.
        self._running: dict[str, list[float]] = {}
        self._changed = threading.Condition()

    @contextmanager
    def thread_for(self, workspace_id: str) -> Iterator[bool]:
        """False if it has its share, and its tasks are too slow to be waited for."""
        if (began := self._take(workspace_id)) is None:
            yield False
            return
        try:
            yield True
        finally:
            with self._changed:
                self._running[workspace_id].remove(began)
                if not self._running[workspace_id]:
                    del self._running[workspace_id]
                self._free += 1
                self._changed.notify_all()

    def _take(self, workspace_id: str) -> float | None:
        with self._changed:
            while (running := self._running.get(workspace_id)) and len(running) >= self._free:
                # Waiting holds a thread too, so only tasks that may be quick are waited for.
                if (left := running[0] + self._patience - time.monotonic()) <= 0:
                    return None
                self._changed.wait(left)
            began = time.monotonic()
            self._running.setdefault(workspace_id, []).append(began)
            self._free -= 1
            return began
