"""Group commit: work that arrives while one batch runs goes together in the next."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

Group = TypeVar("Group", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Group, Item, Result]):
    """Runs one batch at a time for each group, in order. An idle group adds no delay.

    `run` returns one result for each item. A batch finishes even if those waiting for it are
    cancelled, so whatever `run` does after its commit is never skipped. After a batch of several
    items that was not full, the next waits as long as that one took, up to `most_rest` seconds:
    more are coming, and fewer commits leave more time for everything else.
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
        self._queues: dict[Group, deque[tuple[Item, asyncio.Future[Result]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def submit(self, group: Group, item: Item) -> asyncio.Future[Result]:
        if group not in self._queues:
            self._queues[group] = deque()
            task = asyncio.create_task(self._drain(group))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queues[group].append((item, future))
        return future

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)

    async def _drain(self, group: Group) -> None:
        queue = self._queues[group]
        while queue:
            batch = [queue.popleft() for _ in range(min(len(queue), self._most))]
            started = time.monotonic()
            try:
                results = await self._run(group, [item for item, _ in batch])
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            if self._most_rest and len(batch) > 1 and len(queue) < self._most:
                await asyncio.sleep(min(time.monotonic() - started, self._most_rest))
        del self._queues[group]
