"""Runs a duty's parts, a workspace or a channel each, so that one bad part costs only itself."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import NamedTuple

from compass_core import logs
from compass_core.database_errors import DatabaseTrouble, Outage

log = logging.getLogger(__name__)
_warnings = logs.RepeatedWarnings(log)

# A part that takes longer goes on by itself, and the next one starts.
_PATIENCE_SECONDS = 0.25
_MOST_AT_ONCE = 4
_MOST_OF_WORKSPACE = 2


class PartsFailed(Exception):
    """The others have been done, and each cause is logged."""

    def __init__(self, handled: int) -> None:
        self.handled = handled


class Part(NamedTuple):
    workspace_id: str
    channel_id: str = ""


class Parts:
    """One for each duty."""

    def __init__(self, duty: str) -> None:
        self._duty = duty
        self._running: dict[Part, Future[int]] = {}
        self._again: deque[Part] = deque()
        # Next time, those that found no room go first, and those that failed go last.
        self._passed_over: set[Part] = set()
        self._failed: set[Part] = set()

    def run(self, parts: Iterable[Part], work: Callable[[Part], int]) -> int:
        """Returns the sum for those that have finished since the last call."""
        first, self._passed_over = self._passed_over, set()
        queue = deque(sorted(parts, key=lambda part: (part in self._failed, part not in first)))
        self._failed.intersection_update(queue)
        self._again = queue
        finished = self._take_finished()
        had_outage = False
        while queue and not had_outage:
            if len(self._running) >= _MOST_AT_ONCE:
                wait(self._running.values(), return_when="FIRST_COMPLETED")
            elif self._may_start(part := queue.popleft()):
                self._running[part] = _in_thread(work, part)
                wait([self._running[part]], _PATIENCE_SECONDS)
            elif part not in self._running:
                self._passed_over.add(part)
            finished += (just := self._take_finished())
            had_outage = any(isinstance(each.exception(), Outage) for each in just)
        handled = sum(each.result() for each in finished if not each.exception())
        if had_outage or self._failed:
            raise PartsFailed(handled)
        return handled

    def again(self, part: Part) -> None:
        """For `work` to call: the part has more to do, after the others."""
        self._again.append(part)

    def _may_start(self, part: Part) -> bool:
        busy = Counter(each.workspace_id for each in self._running)
        return part not in self._running and busy[part.workspace_id] < _MOST_OF_WORKSPACE

    def _take_finished(self) -> list[Future[int]]:
        finished = {part: each for part, each in self._running.items() if each.done()}
        for part, each in finished.items():
            del self._running[part]
            if (error := each.exception()) is None:
                self._failed.discard(part)
                continue
            if isinstance(error, Outage):
                _warnings.warn(f"{self._duty} could not use the database", error)
            elif part not in self._failed:
                # Once for as long as it keeps failing.
                about = logs.fields(**{k: v for k, v in part._asdict().items() if v})
                if isinstance(error, DatabaseTrouble):
                    log.warning("%s failed: %s", self._duty, error, extra=about)
                else:
                    log.error("%s failed", self._duty, exc_info=error, extra=about)
                self._failed.add(part)
        return list(finished.values())


def _in_thread(work: Callable[[Part], int], part: Part) -> Future[int]:
    """Not a pool's thread, which would keep a stopping sweeper waiting for it."""
    future: Future[int] = Future()

    def run() -> None:
        try:
            future.set_result(work(part))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="part", daemon=True).start()
    return future
