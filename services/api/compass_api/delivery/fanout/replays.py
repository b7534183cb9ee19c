"""Finds out what readers are owed: from the workers or, if they are slow, from PostgreSQL."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count, islice, takewhile

from compass_api.delivery.fanout.reader import Reader
from compass_api.delivery.fanout.workspace_fanout import WorkspaceFanout
from compass_api.observe import metrics
from compass_core.db.errors import Contention, Outage
from compass_core.mail import announcements
from compass_core.mail.records import Inbox
from compass_core.observe.logs import RepeatedWarnings

_warnings = RepeatedWarnings(logging.getLogger(__name__))

# For each workspace, so that one's replays never wait for another's.
_REPLAYS_AT_ONCE = 2
# A replay that follows another waits for company. Streams that reconnect come one by one.
_GATHER_SECONDS = 0.1
_WORKER_SECONDS, _WORKER_SECONDS_PER_AGENT = 1, 0.001
# After a task that went unanswered, nobody waits for the workers for this long.
_WITHOUT_WORKERS_SECONDS = 3
_RETRY_SECONDS = 0.5
_RETRY_ALONE_SECONDS = 2

# Each takes a workspace, its agents, and those of them that want pins. A task also takes an id.
QueueTask = Callable[[str, list[str], list[str], int], Awaitable[None]]
Load = Callable[[str, list[str], list[str]], Awaitable[tuple[int, list[Inbox]]]]


class Replays:
    def __init__(self, queue_task: QueueTask, load: Load) -> None:
        self._queue_task = queue_task
        self._load = load
        self._request_ids = count()
        self._answers: dict[int, asyncio.Future[announcements.Replayed]] = {}
        self._without_workers_until = 0.0
        # For each fanout: the tasks that serve it, and those of them that wait for an answer.
        self._serving: Counter[WorkspaceFanout] = Counter()
        self._out: Counter[WorkspaceFanout] = Counter()
        self._to_serve: asyncio.Queue[WorkspaceFanout] = asyncio.Queue()

    def consider(self, fanout: WorkspaceFanout) -> None:
        if (
            (fanout.live or fanout.cut_off)
            and fanout.to_replay
            and self._serving[fanout] < _REPLAYS_AT_ONCE
        ):
            self._serving[fanout] += 1
            self._to_serve.put_nowait(fanout)

    def on_announcement(self, announcement: announcements.Announcement) -> None:
        if isinstance(announcement, announcements.Replayed):
            self._without_workers_until = 0
            answer = self._answers.get(announcement.request_id)
            if answer is not None and not answer.done():
                answer.set_result(announcement)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._serve(await self._to_serve.get()))

    async def _serve(self, fanout: WorkspaceFanout) -> None:
        follows_another = self._out[fanout] > 0
        while fanout.to_replay:
            if follows_another and len(fanout.to_replay) < next(iter(fanout.to_replay.values())):
                await asyncio.sleep(_GATHER_SECONDS)
            follows_another = True
            if readers := _take(fanout):
                self._out[fanout] += 1
                await self._replay(fanout, readers)
                self._out[fanout] -= 1
        self._serving[fanout] -= 1
        if not self._serving[fanout]:
            del self._serving[fanout], self._out[fanout]

    async def _replay(self, fanout: WorkspaceFanout, readers: dict[str, Reader]) -> None:
        with_pins = [agent_id for agent_id, each in readers.items() if each.mailbox.pins]
        request = fanout.workspace_id, list(readers), with_pins
        try:
            answer = await self._from_workers(*request) if fanout.live else None
            if answer is None or not answer.inboxes:
                answer = announcements.Replayed(0, *await self._load(*request))
                metrics.OWN_REPLAYS.inc()
        except Exception as error:
            _warnings.warn("a replay failed", error)
            await _try_again(fanout, list(readers.values()), error)
        else:
            fanout.replayed(readers, answer)

    async def _from_workers(
        self, workspace_id: str, agent_ids: list[str], with_pins: list[str]
    ) -> announcements.Replayed | None:
        loop = asyncio.get_running_loop()
        if loop.time() < self._without_workers_until:
            return None
        request_id = next(self._request_ids)
        self._answers[request_id] = loop.create_future()
        try:
            with suppress(TimeoutError):
                seconds = _WORKER_SECONDS + _WORKER_SECONDS_PER_AGENT * len(agent_ids)
                async with asyncio.timeout(seconds):
                    await self._queue_task(workspace_id, agent_ids, with_pins, request_id)
                    return await self._answers[request_id]
        finally:
            del self._answers[request_id]
        self._without_workers_until = loop.time() + _WITHOUT_WORKERS_SECONDS
        return None


async def _try_again(fanout: WorkspaceFanout, readers: list[Reader], error: Exception) -> None:
    """In halves, until only the agent whose replay cannot be made is kept waiting."""
    for reader in readers:
        reader.replay_failed()
    if isinstance(error, Outage | Contention):
        await asyncio.sleep(_RETRY_SECONDS)
        for reader in readers:
            fanout.queue_replay(reader)
    elif len(readers) > 1:
        for reader in readers:
            fanout.queue_replay(reader, len(readers) // 2)
    else:
        asyncio.get_running_loop().call_later(
            _RETRY_ALONE_SECONDS, fanout.queue_replay, readers[0], 1
        )


def _take(fanout: WorkspaceFanout) -> dict[str, Reader]:
    company = next(iter(fanout.to_replay.values()), 0)
    alike = takewhile(lambda reader: fanout.to_replay[reader] == company, fanout.to_replay)
    readers = {reader.caller.id: reader for reader in islice(alike, company)}
    for reader in readers.values():
        del fanout.to_replay[reader]
        reader.replay_asked()
    return readers
