"""Group commit: work that arrives while one batch runs goes together in the next."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

from compass_core.database_errors import Contention, Outage
from compass_core.errors import ResourceExhausted

Group = TypeVar("Group", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")

_Entry = tuple[Item, int, asyncio.Future[Result]]


class _Queue(Generic[Item, Result]):
    """Senders take turns, so that one with a long backlog delays another by a batch at most."""

    def __init__(self) -> None:
        self.weight = 0
        self.weights: Counter[Hashable] = Counter()
        self._entries: dict[Hashable, deque[_Entry[Item, Result]]] = {}
        self._turns: deque[Hashable] = deque()

    def add(self, sender: Hashable, entry: _Entry[Item, Result]) -> None:
        if sender not in self._entries:
            self._entries[sender] = deque()
            self._turns.append(sender)
        self._entries[sender].append(entry)
        self.weights[sender] += entry[1]
        self.weight += entry[1]

    def take(self, most: int) -> list[_Entry[Item, Result]]:
        """Entries until they weigh `most`. The last may go over it."""
        batch, left = [], max(0, self.weight - most)
        while self.weight > left:
            sender = self._turns.popleft()
            batch.append(entry := self._entries[sender].popleft())
            self.weights[sender] -= entry[1]
            self.weight -= entry[1]
            if self._entries[sender]:
                self._turns.append(sender)
            else:
                del self._entries[sender], self.weights[sender]
        return batch


class Batcher(Generic[Group, Item, Result]):
    """Runs one batch at a time for each group, of about `most` in weight. An idle group adds no
    delay, and each sender's items keep their order.

    `run` returns one result for each item. A batch finishes even if those waiting for it are
    cancelled, so whatever `run` does after its commit is never skipped. One that fails through
    its own items is run again in halves, until the failure falls on those alone.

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
        self._tasks: set[asyncio.Task[None]] = set()

    def submit(
        self, group: Group, item: Item, *, weight: int = 1, sender: Hashable = None
    ) -> asyncio.Future[Result]:
        if group not in self._queues:
            self._queues[group] = _Queue()
            task = asyncio.create_task(self._drain(group))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queues[group].add(sender, (item, max(1, weight), future))
        return future

    def refuse_backlog(self, group: Group, key_id: str, most: int, of_what: str) -> None:
        """For unary calls, which have no other back-pressure."""
        if group in self._queues and self._queues[group].weights[key_id] >= most:
            raise ResourceExhausted(
                f"This key has too many {of_what} waiting to be stored, so nothing was changed. "
                "Wait for those to return, and try again.",
                retry_after=0.5,
            )

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)

    async def _drain(self, group: Group) -> None:
        queue = self._queues[group]
        while batch := queue.take(self._most):
            started = time.monotonic()
            await self._settle(group, batch)
            if self._most_rest and len(batch) > 1 and queue.weight < self._most:
                await asyncio.sleep(min(time.monotonic() - started, self._most_rest))
        del self._queues[group]

    async def _settle(self, group: Group, batch: list[_Entry[Item, Result]]) -> None:
        try:
            results = await self._run(group, [item for item, _, _ in batch])
            for (_, _, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)
            return
        except Exception as error:
            if len(batch) == 1 or isinstance(error, Outage | Contention):
                for _, _, future in batch:
                    if not future.done():
                        future.set_exception(error)
                return
        await self._settle(group, batch[: len(batch) // 2])
        await self._settle(group, batch[len(batch) // 2 :])
