"""Runs handlers turn by turn, for one agent or thousands."""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Self

from compass.v1 import delivery_pb2
from compass_client._calls import running_turns
from compass_client._client import Client
from compass_client._listen.agent import DEFAULT_MAX_BYTES, DEFAULT_MAX_MESSAGES, Agent
from compass_client._listen.agent_stream import AgentStream
from compass_client._listen.handlers import time_limited, traced
from compass_client._listen.held_mail import Parcel
from compass_client._listen.plain_handlers import AnyHandler, as_async
from compass_client._listen.send_queue import BEGIN_TURN, END_TURN, RENEW_TURN, QueuedOperation
from compass_client._listen.turn_cycle import TurnCycle
from compass_client._mail import Batch, has_files, read_by

# A turn that is over sooner need not be begun.
_QUICK_SECONDS = 0.1


async def run_agent(
    handler: AnyHandler,
    key: str | None = None,
    *,
    max_jobs: int = 1,
    max_turn_seconds: float | None = None,
) -> None:
    """Run one agent, set up as `Client` is, until it is cancelled or the server lets it go."""
    async with (
        Client(key=key) as client,
        Runner(client, max_turn_seconds=max_turn_seconds) as runner,
    ):
        agent = await runner.add(handler, max_jobs=max_jobs)
        await agent.wait()


class Runner(AgentStream):
    """Hosts agents on one stream, with at most `max_turns` handlers running at once.

    It opens, renews and ends their turns, and reconnects by itself. `lease_seconds` is how long
    a turn survives without word from this process. A handler that runs past `max_turn_seconds`
    is cancelled, and its turn fails.
    """

    def __init__(
        self,
        client: Client,
        *,
        max_turns: int = 100,
        lease_seconds: int = 300,
        max_turn_seconds: float | None = None,
    ) -> None:
        if max_turns < 1 or not 0 < lease_seconds < 2**32:
            raise ValueError("max_turns and lease_seconds must be at least 1.")
        if max_turn_seconds is not None and not max_turn_seconds > 0:
            raise ValueError("max_turn_seconds must be over 0, or None for no limit.")
        super().__init__(client)
        self._max_turn_seconds = max_turn_seconds
        self._max_turns = max_turns
        self._lease_seconds = lease_seconds
        self._cycles: dict[int, TurnCycle] = {}
        # Served in order of arrival, so that a busy agent cannot starve the others.
        self._waiting: OrderedDict[TurnCycle, None] = OrderedDict()
        self._busy: set[TurnCycle] = set()
        self._unhost: dict[TurnCycle, Callable[[], None]] = {}
        self._is_timing = False
        self._receipt: asyncio.Handle | None = None

    async def add(
        self,
        handler: AnyHandler,
        key: str | None = None,
        *,
        workspace: str | None = None,
        max_messages: int = DEFAULT_MAX_MESSAGES,
        max_bytes: int = DEFAULT_MAX_BYTES,
        max_jobs: int = 1,
    ) -> Agent:
        """Attach the agent with this key, or the client's, displacing any other reader of it."""
        handler = as_async(handler)
        if self._max_turn_seconds is not None:
            handler = time_limited(handler, self._max_turn_seconds)
        handler = traced(handler)
        agent = self._attach(key, workspace, max_messages, max_bytes, max_jobs, pins=True)
        cycle = TurnCycle(agent, handler, self._send_queue, self._lease_seconds, self._on_free)
        self._cycles[agent._slot] = cycle
        self._unhost[cycle] = running_turns.host(agent.client._credentials.key, cycle)
        return await self._until_attached(agent)

    def remove(self, agent: Agent) -> None:
        """Detach an agent once its current turn is over. `agent.wait()` waits for that."""
        if self._carries(agent) and not (cycle := self._cycles[agent._slot]).retiring:
            cycle.retiring = True
            if cycle not in self._busy:
                self._detach(agent)

    async def wait(self) -> None:
        """Wait until no agent is left."""
        await self._empty.wait()

    async def close(self, grace: float = 10) -> None:
        """Give handlers `grace` seconds, cancel the rest, end their turns and end the stream."""
        self._closed = True
        self._waiting.clear()
        for cycle in self._cycles.values():
            cycle.retiring = True
        try:
            if handlers := [task for cycle in self._busy if (task := cycle.handler_task)]:
                await asyncio.wait(handlers, timeout=grace)
                for cycle in list(self._busy):
                    cycle.interrupt()
                await asyncio.wait(handlers)
        finally:
            await self._disconnect()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        # Somebody who pressed Ctrl-C does not want to wait.
        await (self.close() if error_type is None else self.close(grace=0))

    def _on_batches(self, batches: list[Batch[Agent]], frame: int) -> None:
        for batch in batches:
            shared = None if has_files(batch) else Parcel(batch)
            for agent in batch.agents:
                cycle = self._cycles[agent._slot]
                if cycle.receive(shared or Parcel(read_by(agent.client, batch))):
                    self._waiting[cycle] = None
        self._start_turns()
        self._confirm_receipt(frame)

    def _confirm_receipt(self, frame: int, waited: float = math.inf) -> None:
        """Once no more turns start, so that handlers go first and their acks share its frame."""
        self._cancel_receipt()
        if 0 < (waiting := len(self._waiting)) < waited:
            loop = asyncio.get_running_loop()
            self._receipt = loop.call_soon(self._confirm_receipt, frame, waiting)
        else:
            self._send_queue.confirm_receipt(frame)

    def _cancel_receipt(self) -> None:
        if self._receipt is not None:
            self._receipt.cancel()
            self._receipt = None

    def _start_turns(self) -> None:
        while self._waiting and len(self._busy) < self._max_turns:
            cycle, _ = self._waiting.popitem(last=False)
            if cycle.start():
                self._busy.add(cycle)
                if not self._is_timing:
                    self._is_timing = True
                    # After the handler's first step, which may be its last.
                    asyncio.get_running_loop().call_soon(self._begin_slow_turns)

    def _begin_slow_turns(self) -> None:
        """One timer serves all turns, so each has from half its time to one and a half."""
        self._is_timing = False
        started_by = time.monotonic() - _QUICK_SECONDS / 2
        for cycle in self._busy:
            if cycle.started_at <= started_by:
                cycle.begin()
            self._is_timing |= cycle.is_off_record
        if self._is_timing:
            asyncio.get_running_loop().call_later(_QUICK_SECONDS, self._begin_slow_turns)

    def _on_free(self, cycle: TurnCycle, has_more: bool) -> None:
        self._busy.discard(cycle)
        if cycle.retiring and not self._closed:
            self._detach(cycle.agent)
        elif has_more:
            self._waiting[cycle] = None
        self._start_turns()

    def _on_outcome(self, operation: QueuedOperation, outcome: delivery_pb2.Outcome) -> None:
        kind, stale = operation.action.kind, set(outcome.stale_slots)
        for index, slot in enumerate(operation.slots):
            if (cycle := self._cycles.get(slot)) is None:
                continue
            if kind == BEGIN_TURN:
                cycle.begun(outcome.turn_ids[index])
            elif kind == RENEW_TURN:
                cycle.renewed(operation.turn_ids[index], lapsed=slot in stale)
            elif kind == END_TURN:
                cycle.ended()

    def _on_cancelled(self, cancelled: delivery_pb2.Cancelled) -> None:
        self._cycles[cancelled.slot].cancel(cancelled.turn_id, is_paused=cancelled.paused)

    def _on_detached(self, agent: Agent) -> None:
        # Its mail is another reader's now, or nobody's, so a running handler must stop.
        cycle = self._cycles.pop(agent._slot)
        self._waiting.pop(cycle, None)
        self._unhost.pop(cycle)()
        cycle.let_go()

    def _on_disconnected(self) -> None:
        self._cancel_receipt()
        self._waiting.clear()
        for cycle in list(self._cycles.values()):
            cycle.forget_stream()
