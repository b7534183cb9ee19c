"""Group commit: work that arrives while one batch runs goes together in the next."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Sequence
from typing import Any, Generic, TypeVar

from compass_api.batching.fair_queue import Entry, FairQueue
from compass_core.db.errors import Contention, Locked, Outage
from compass_core.errors import ResourceExhausted

Group = TypeVar("Group", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")

_Queue = FairQueue[tuple[Item, asyncio.Future[Result]]]
_Batch = list[Entry[tuple[Item, asyncio.Future[Result]]]]

_MOST_LOCKED_SECONDS = 10


class Batcher(Generic[Group, Item, Result]):
    """Runs one batch at a time for each group, of about `most` in weight. An idle group adds no
    delay, and each sender's items keep their order.

    `run` returns one result for each item. A batch finishes even if those waiting for it are
    cancelled, so whatever `run` does after its commit is never skipped. One that fails through
    its own items is run again in halves, until the failure falls on those alone. The senders of
    one that meets a lock step aside in halves, until only those who need that lock wait for it.

    After a batch of several items that was not full, the next waits as long as that one took, up
    to `most_rest` seconds: more are coming, and fewer commits leave more time for everything else.
    """

    def __init__(
        self,
        run: Callable[[Group, list[Item]], Awaitable[Sequence[Result]]],
        most: int,
        most_rest: float = 0,
    ) -> None:
        self._run = run
        self._most = most
        self._most_rest = most_rest
        self._queues: dict[Group, _Queue[Item, Result]] = {}
        self._aside: dict[tuple[Group, Hashable], _Queue[Item, Result]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def submit(
        self, group: Group, item: Item, *, weight: int = 1, sender: Hashable = None
    ) -> asyncio.Future[Result]:
        if (queue := self._queue_of(group, sender)) is None:
            queue = self._queues[group] = FairQueue()
            self._start(self._drain(group, queue))
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        queue.add(Entry(sender, max(1, weight), (item, future)))
        return future

    def refuse_backlog(self, group: Group, key_id: str, most: int, of_what: str) -> None:
        """For unary calls, which have no other back-pressure."""
        if (queue := self._queue_of(group, key_id)) and queue.weights[key_id] >= most:
            raise ResourceExhausted(
                f"This key has too many {of_what} waiting to be stored, so nothing was changed. "
                "Wait for those to return, and try again.",
                retry_after=0.5,
            )

    def is_idle(self, group: Group) -> bool:
        return group not in self._queues

    async def finish(self) -> None:
        while running := [task for task in self._tasks if not task.done()]:
            await asyncio.gather(*running)

    def _queue_of(self, group: Group, sender: Hashable) -> _Queue[Item, Result] | None:
        return self._aside.get((group, sender)) or self._queues.get(group)

    def _start(self, draining: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(draining))
        task.add_done_callback(self._tasks.discard)

    async def _drain(self, group: Group, queue: _Queue[Item, Result]) -> None:
        while batch := queue.take(self._most):
            started = time.monotonic()
            if locked := await self._settle(group, batch):
                self._step_aside(group, queue, locked, started)
            elif self._most_rest and len(batch) > 1 and queue.weight < self._most:
                await asyncio.sleep(min(time.monotonic() - started, self._most_rest))
        del self._queues[group]

    def _step_aside(
        self, group: Group, queue: _Queue[Item, Result], locked: _Batch[Item, Result], since: float
    ) -> None:
        senders = list({entry.sender for entry in locked})
        for half in filter(None, (set(senders[::2]), set(senders[1::2]))):
            first = [entry for entry in locked if entry.sender in half]
            aside = FairQueue(first + queue.take_all_of(half))
            self._aside.update(((group, sender), aside) for sender in half)
            self._start(self._drain_aside(group, aside, half, since))

    async def _drain_aside(
        self, group: Group, queue: _Queue[Item, Result], senders: set[Hashable], since: float
    ) -> None:
        while batch := queue.take(self._most):
            is_last_try = time.monotonic() - since >= _MOST_LOCKED_SECONDS
            if locked := await self._settle(group, batch, is_last_try=is_last_try):
                self._step_aside(group, queue, locked, since)
            else:
                since = time.monotonic()
        for sender in senders:
            if self._aside.get((group, sender)) is queue:
                del self._aside[group, sender]

    async def _settle(
        self, group: Group, batch: _Batch[Item, Result], *, is_last_try: bool = False
    ) -> _Batch[Item, Result]:
        """Returns the entries that a lock has left undone."""
        items, futures = zip(*(entry.value for entry in batch), strict=True)
        try:
            for future, result in zip(futures, await self._run(group, list(items)), strict=True):
                if not future.done():
                    future.set_result(result)
            return []
        except Exception as error:
            if isinstance(error, Locked) and not is_last_try:
                return batch
            if len(batch) == 1 or isinstance(error, Outage | Contention):
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
                return []
        first, second = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        locked = await self._settle(group, first)
        return locked + second if locked else await self._settle(group, second)
