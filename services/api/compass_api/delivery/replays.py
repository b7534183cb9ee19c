"""Asks the workers what readers are owed: many readers to a task, and few tasks at a time."""

import asyncio
from itertools import count, islice

from compass_api.delivery.hub import Hub
from compass_core.broker import REPLAY_TASK, Broker
from compass_core.mail import notices

_AGENTS_PER_TASK = 1_000
_TASKS_AT_ONCE = 4
_ASK_AGAIN_SECONDS = 2
# While a task is out, the next waits for company. Streams that reconnect come one by one.
_GATHER_SECONDS = 0.1


class Replays:
    def __init__(self, broker: Broker, node_id: str) -> None:
        self._broker = broker
        self._node_id = node_id
        self._request_ids = count()
        self._answers: dict[int, asyncio.Future[notices.Replayed]] = {}
        # Workspaces take turns, so that one's reconnect storm does not hold up the others.
        self._queue: asyncio.Queue[Hub] = asyncio.Queue()
        self._queued: set[Hub] = set()

    def consider(self, hub: Hub) -> None:
        if hub.live and hub.to_replay and hub not in self._queued:
            self._queued.add(hub)
            self._queue.put_nowait(hub)

    def on_notice(self, notice: notices.Notice) -> None:
        if isinstance(notice, notices.Replayed):
            answer = self._answers.pop(notice.request_id, None)
            if answer is not None and not answer.done():
                answer.set_result(notice)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_TASKS_AT_ONCE):
                tasks.create_task(self._serve())

    async def _serve(self) -> None:
        while True:
            hub = await self._queue.get()
            if self._answers and len(hub.to_replay) < _AGENTS_PER_TASK:
                await asyncio.sleep(_GATHER_SECONDS)
            self._queued.discard(hub)
            readers = {each.caller.id: each for each in islice(hub.to_replay, _AGENTS_PER_TASK)}
            if not readers:
                continue
            for reader in readers.values():
                del hub.to_replay[reader]
                reader.replay_asked()
            self.consider(hub)

            request_id = next(self._request_ids)
            answer = self._answers[request_id] = asyncio.get_running_loop().create_future()
            with_pins = [agent_id for agent_id, each in readers.items() if each.mailbox.pins]
            arguments = hub.workspace_id, list(readers), with_pins, self._node_id, request_id
            # The same id each time, so a slow answer to an earlier try is as good as any.
            while not answer.done() and any(reader.attached for reader in readers.values()):
                await asyncio.to_thread(self._broker.request_replay, REPLAY_TASK, *arguments)
                await asyncio.wait([answer], timeout=_ASK_AGAIN_SECONDS)
            self._answers.pop(request_id, None)
            if answer.done():
                hub.replayed(readers, answer.result())
