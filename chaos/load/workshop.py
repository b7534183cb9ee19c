"""Jobs, requests and timers, in a workspace of their own, done by agents that keep being killed.

Each errand is a post whose text is its label. Whoever gets one finishes it twice, in other words.
"""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine
from itertools import count
from random import Random
from typing import Any

from chaos.history import Errand, ErrandPost, Recorder
from chaos.load.waiting import rest
from compass.v1 import comms_pb2, oversight_pb2
from compass_client import Client, CompassError, Delivery, Result, Runner, Turn, text_of

_QUEUE, _MANAGER, _WORKERS = "#jobs", "manager", ("w1", "w2", "w3", "w4")
_ERRANDS_PER_SECOND = 3
_HOUR = 3_600
_FAILING_SHARE = 0.05
_LONG_ABSENCE_SHARE = 0.15
# Longer than a worker may be disconnected and keep its job.
_LONG_ABSENCE_SECONDS = 14
_READING_SECONDS = 60
# A failing agent's mail waits a minute or a quarter of its illness, and at random a quarter more.
_BACKOFF_SECONDS, _BACKOFF_SHARE, _BACKOFF_JITTER = 60, 0.25, 1.25


class Workshop:
    def __init__(self, admin: Client, recorder: Recorder, rng: Random) -> None:
        self._admin = admin
        self._recorder = recorder
        self._rng = rng
        self._keys: dict[str, str] = {}
        self._runners: dict[str, Runner] = {}
        self._calls: set[asyncio.Task[None]] = set()
        self._unanswered: set[str] = set()
        self._seen: set[ErrandPost] = set()

    async def start(self) -> None:
        for name in _MANAGER, *_WORKERS:
            await self._admin.create_agent(name, parent="" if name == _MANAGER else _MANAGER)
            await self._admin.set_grant(name, "write")
            self._keys[name] = (await self._admin.create_key(name)).secret
            await self._start_agent(name)
        await self._admin.create_channel(_QUEUE, anchor=_MANAGER, tree=True, queue=True)
        await self._admin.update_members(_QUEUE, subscribe=_WORKERS)

    async def close(self) -> None:
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*(runner.close(grace=0) for runner in self._runners.values()))

    async def give_errands(self, stopping: asyncio.Event) -> None:
        for number in count():
            if not await rest(stopping, self._rng.uniform(0, 2 / _ERRANDS_PER_SECOND)):
                return
            kind = self._rng.choice([self._job, self._request, self._timer, self._gather])
            self._in_background(kind(f"{kind.__name__.strip('_')}-{number}"))

    async def kill_agents(self, stopping: asyncio.Event) -> None:
        async def live_and_die(name: str) -> None:
            while await rest(stopping, self._rng.uniform(1, 12)):
                # Its stream ends with no last word, and its handler where it stands.
                stream = self._runners[name]._task
                assert stream is not None
                stream.cancel()
                is_long = name != _MANAGER and self._rng.random() < _LONG_ABSENCE_SHARE
                await rest(stopping, _LONG_ABSENCE_SECONDS if is_long else self._rng.random())
                await self._start_agent(name)

        await asyncio.gather(*map(live_and_die, self._keys))

    async def audit(self, patience: float) -> None:
        """Wait for the last answers, and then read back all that was stored.

        Patience runs from the latest answer, since a backlog grows with the length of the faults.
        It does not run during the backoff of an agent that was killed in turn after turn.
        """
        deadline, backoff_ends, left = 0.0, 0.0, sys.maxsize
        while True:
            async with asyncio.timeout(_READING_SECONDS):
                for channel in await self._admin.list_channels():
                    for message in await self._admin.list_messages(channel, limit=sys.maxsize):
                        self._saw(message)
                is_backing_off = await self._is_a_failing_agent_owed_mail()
            before, left = left, len(self._unanswered) + len(self._calls)
            now = self._recorder.now()
            if left < before:
                backoff_ends = now + max(_BACKOFF_SECONDS, now * _BACKOFF_SHARE) * _BACKOFF_JITTER
            if left < before or (is_backing_off and now < backoff_ends):
                deadline = now + patience
            if not left or now > deadline:
                return
            await asyncio.sleep(1)

    async def _is_a_failing_agent_owed_mail(self) -> bool:
        for status in await self._admin.list_hindered_agents():
            if (
                status.state == oversight_pb2.AGENT_STATE_FAILING
                and (await self._admin.peek_inbox(status.agent_handle, max_messages=1)).deliveries
            ):
                return True
        return False

    async def _start_agent(self, name: str) -> None:
        runner = self._runners[name] = Runner(self._admin)
        await runner.add(self._manage if name == _MANAGER else self._work, self._keys[name])

    def _in_background(self, errand: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            try:
                await errand
            except CompassError as error:
                self._recorder.surprise(f"an errand was refused: {error!r}")

        self._calls.add(call := asyncio.create_task(run()))
        call.add_done_callback(self._calls.discard)

    def _expect(self, label: str, *, due: float = 0, is_request: bool = False) -> None:
        self._unanswered.add(label)
        self._recorder.add(Errand(label, due, is_request))

    async def _job(self, label: str) -> None:
        self._expect(label)
        await self._admin.post(_QUEUE, label)

    async def _timer(self, label: str) -> None:
        self._expect(label, due=(due := time.time() + self._rng.uniform(0, 4)))
        await self._admin.post(self._rng.choice([_QUEUE, "@w1"]), label, at=due)

    async def _request(self, label: str) -> None:
        self._expect(label, is_request=True)
        name = self._rng.choice([_QUEUE, *_WORKERS])
        self._heard(await self._admin.request(name, label, timeout=_HOUR))

    async def _gather(self, label: str) -> None:
        self._expect(label)
        for part in _parts_of(label):
            self._expect(part, is_request=True)
        await self._admin.post(f"@{_MANAGER}", label)

    async def _manage(self, turn: Turn) -> None:
        async def gather(errand: Delivery) -> None:
            *jobs, direct = _parts_of(errand.text)
            parts = {_QUEUE: jobs, _WORKERS[-1]: [direct]}
            results = await turn.gather(parts, timeout=_HOUR, key=errand.id)
            for result in *results[_QUEUE], results[_WORKERS[-1]]:
                self._heard(result)
            await self._finish(turn, errand)

        await _each_errand(turn, gather)

    async def _work(self, turn: Turn) -> None:
        async def work(errand: Delivery) -> None:
            await asyncio.sleep(self._rng.uniform(0, 0.3))
            self._perhaps_fail(errand)
            await self._finish(turn, errand)
            self._perhaps_fail(errand)

        await _each_errand(turn, work)

    def _perhaps_fail(self, errand: Delivery) -> None:
        # Only once, or it might rightly be parked.
        if not errand.redelivered and self._rng.random() < _FAILING_SHARE:
            raise RuntimeError("It fails on purpose.")

    async def _finish(self, turn: Turn, errand: Delivery) -> None:
        self._saw(errand.message)
        for _ in range(2):
            self._saw(await turn.finish(errand, f"{errand.text} {self._rng.random()}"))

    def _heard(self, result: Result) -> None:
        if result.message is not None:
            self._saw(result.message, is_result=True)

    def _saw(self, message: comms_pb2.Message, *, is_result: bool = False) -> None:
        if message.author_kind == comms_pb2.AUTHOR_KIND_SYSTEM:
            return
        label, is_answer = text_of(message).partition(" ")[0], bool(message.reply_to_message_id)
        post = ErrandPost(label, message.id, message.at_unix_ms / 1000, is_answer, is_result)
        if is_answer:
            self._unanswered.discard(label)
        if post not in self._seen:
            self._seen.add(post)
            self._recorder.add(post)


def _parts_of(label: str) -> list[str]:
    return [f"{label}/{part}" for part in "abc"]


async def _each_errand(turn: Turn, do: Callable[[Delivery], Coroutine[Any, Any, None]]) -> None:
    async with asyncio.TaskGroup() as group:
        for delivery in turn.deliveries:
            if not (delivery.is_answer or delivery.author == "compass"):
                group.create_task(do(delivery))
