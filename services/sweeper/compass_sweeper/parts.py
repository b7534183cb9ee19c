"""Runs a duty's parts, a workspace or a channel each, so that one bad part costs only itself."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import NamedTuple

from compass_core.db.errors import DatabaseTrouble, Locked, Outage
from compass_core.observe import logs

log = logging.getLogger(__name__)
_warnings = logs.RepeatedWarnings(log)

# A part that takes longer goes on by itself, and the next one starts.
_PATIENCE_SECONDS = 0.25
# Those that find no room within this time are left for the next sweep.
_ROOM_SECONDS = 1
_AROUND_LOCKS_SECONDS = 20
_HUNG_SECONDS = 30
_MOST_AT_ONCE = 4
_MOST_OF_WORKSPACE = 2


class PartsFailed(Exception):
    """The others have been done, and each cause is logged."""

    def __init__(self, handled: int) -> None:
        self.handled = handled


class Part(NamedTuple):
    workspace_id: str
    channel_id: str = ""


class PartResult(NamedTuple):
    handled: int
    has_more: bool = False


class Parts:
    """One for each duty."""

    def __init__(self, duty: str) -> None:
        self._duty = duty
        self._running: dict[Part, Future[None]] = {}
        self._step_began_at: dict[Part, float] = {}
        self._handled: SimpleQueue[int] = SimpleQueue()
        self._is_crowded = False
        # Next time, those that found no room go first, and those that failed go last.
        self._passed_over: set[Part] = set()
        self._failed: set[Part] = set()

    def run(self, parts: Iterable[Part], step: Callable[[Part], PartResult]) -> int:
        """A part takes steps until it is done or another needs its place, perhaps after this has
        returned. Returns all that was handled since the last call."""
        queue = sorted(parts, key=lambda p: (p in self._failed, p not in self._passed_over))
        self._failed.intersection_update(queue)
        self._take_finished()
        queue = [part for part in queue if part not in self._running]
        self._is_crowded = had_outage = False
        while queue and not had_outage:
            part = self._next_with_room(queue)
            self._is_crowded = part is None
            if part is not None:
                queue.remove(part)
                wait([self._start(part, step)], _PATIENCE_SECONDS)
            elif not wait(self._running.values(), _ROOM_SECONDS, "FIRST_COMPLETED").done:
                break
            had_outage = any(isinstance(each.exception(), Outage) for each in self._take_finished())
        self._passed_over = set(queue)
        handled = sum(self._handled.get() for _ in range(self._handled.qsize()))
        if had_outage or self._has_hung_part() or self._failed:
            raise PartsFailed(handled)
        return handled

    def unfinished(self) -> set[Part]:
        """Those of earlier runs that go on by themselves."""
        return {part for part, each in self._running.items() if not each.done()}

    def _next_with_room(self, queue: list[Part]) -> Part | None:
        if len(self._running) >= _MOST_AT_ONCE:
            return None
        busy = Counter(each.workspace_id for each in self._running)
        return next((part for part in queue if busy[part.workspace_id] < _MOST_OF_WORKSPACE), None)

    def _start(self, part: Part, step: Callable[[Part], PartResult]) -> Future[None]:
        """Not in a pool's thread, which would keep a stopping sweeper waiting for it."""
        self._running[part] = future = Future[None]()
        self._step_began_at[part] = time.monotonic()

        def take_steps() -> None:
            try:
                while True:
                    handled, has_more = step(part)
                    self._handled.put(handled)
                    if self._is_crowded or not has_more:
                        break
                    self._step_began_at[part] = time.monotonic()
            except Exception as error:
                future.set_exception(error)
            else:
                future.set_result(None)

        threading.Thread(target=take_steps, name="part", daemon=True).start()
        return future

    def _has_hung_part(self) -> bool:
        long_ago = time.monotonic() - _HUNG_SECONDS
        hung = [part for part in self._running if self._step_began_at[part] < long_ago]
        for part in set(hung) - self._failed:
            log.warning("%s is hung", self._duty, extra=_about(part))
            self._failed.add(part)
        return bool(hung)

    def _take_finished(self) -> list[Future[None]]:
        finished = {part: each for part, each in self._running.items() if each.done()}
        for part, each in finished.items():
            del self._running[part], self._step_began_at[part]
            if (error := each.exception()) is None:
                self._failed.discard(part)
                continue
            if isinstance(error, Outage):
                _warnings.warn(f"{self._duty} could not use the database", error)
            elif part not in self._failed:
                # Once for as long as it keeps failing.
                about = _about(part)
                if isinstance(error, DatabaseTrouble):
                    log.warning("%s failed: %s", self._duty, error, extra=about)
                else:
                    log.error("%s failed", self._duty, exc_info=error, extra=about)
                self._failed.add(part)
        return list(finished.values())


def around_locks(agent_ids: Sequence[str], work: Callable[[Sequence[str]], int]) -> int:
    """Work that meets a lock is halved, so that only its own agent is left for the next sweep."""
    handled, locked, undone = 0, None, [agent_ids]
    deadline = time.monotonic() + _AROUND_LOCKS_SECONDS
    while undone and time.monotonic() < deadline:
        some = undone.pop()
        try:
            handled += work(some)
        except Locked as error:
            locked = error
            if len(some) > 1:
                undone += some[::2], some[1::2]
    if locked is not None:
        raise locked
    return handled


def _about(part: Part) -> dict[str, object]:
    return logs.fields(**{name: value for name, value in part._asdict().items() if value})
