"""Reading and acking for many agents on one stream, without turns."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from compass.v1 import delivery_pb2
from compass_client._client import Client
from compass_client._errors import CompassError
from compass_client._listen.agent import DEFAULT_MAX_BYTES, DEFAULT_MAX_MESSAGES, Agent
from compass_client._listen.agent_stream import AgentStream
from compass_client._listen.send_queue import ACK, Action, QueuedOperation, is_ack_awaited
from compass_client._mail import Batch, Delivery, read_by


class Listener(AgentStream):
    """Iterate over it for batches, each shared by all the agents that got the same mail.

    It reconnects by itself and passes on every offer, repeats included. Iteration ends when the
    listener is closed, and raises the reason when the server has let its last agent go.
    """

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        self._batches: deque[Batch[Agent]] = deque()
        self._unconfirmed_frame = 0
        self._least_budget = DEFAULT_MAX_MESSAGES
        self._removed: set[Agent] = set()
        # Queued batches may name agents that have gone since.
        self._stale = False
        self._failure: CompassError | None = None
        self._changed = asyncio.Event()

    async def add(
        self,
        key: str | None = None,
        *,
        workspace: str | None = None,
        max_messages: int = DEFAULT_MAX_MESSAGES,
        max_bytes: int = DEFAULT_MAX_BYTES,
        max_jobs: int = 1,
        pins: bool = False,
    ) -> Agent:
        """Attach the agent with this key, or the client's, displacing any other reader of it.

        With `pins`, its first batches hold the pinned messages of the channels that it follows.
        """
        agent = self._attach(key, workspace, max_messages, max_bytes, max_jobs, pins=pins)
        # One message may fill a small budget of bytes.
        budget = 1 if max_bytes < DEFAULT_MAX_BYTES else max_messages
        self._least_budget = min(self._least_budget, budget)
        self._failure = None
        return await self._until_attached(agent)

    def remove(self, agent: Agent) -> None:
        """Detach an agent after its acks have committed. `agent.wait()` waits for that."""
        if self._carries(agent) and agent not in self._removed:
            self._removed.add(agent)
            self._detach(agent)

    def ack(self, batch: Batch[Agent]) -> None:
        """Settle a batch for all its agents. To settle a part, narrow it with `replace`."""
        message_ids = [delivery.id for delivery in batch.deliveries]
        if not batch._rejected:
            self._ack(batch.agents, message_ids, batch)
            return
        for agent in batch.agents:
            rejected = batch._rejected.get(agent, ())
            self._ack([agent], [id for id in message_ids if id not in rejected], batch)

    async def reject(self, batch: Batch[Agent], delivery: Delivery, reason: str = "") -> None:
        """Park one message for all the agents of a batch. `ack(batch)` then settles the rest."""
        for agent in batch.agents:
            batch._rejected.setdefault(agent, set()).add(delivery.id)
        await asyncio.gather(*(agent.client.reject(delivery.id, reason) for agent in batch.agents))

    async def flush(self) -> None:
        """Wait until the acks so far have committed, for the agents that are still attached."""
        await self._flushed()

    async def close(self) -> None:
        """Flush the acks and end the stream."""
        self._changed.set()
        await self._disconnect()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Batch[Agent]:
        while not self._closed:
            if self._batches:
                batch = self._batches.popleft()
                self._confirm_if_drained()
                if (self._removed or self._stale) and not (batch := self._narrowed(batch)).agents:
                    continue
                return batch
            if self._failure is not None:
                raise self._failure
            self._stale = False
            self._changed.clear()
            await self._changed.wait()
        raise StopAsyncIteration

    def _ack(self, agents: Sequence[Agent], message_ids: list[str], batch: Batch[Agent]) -> None:
        if not message_ids:
            return
        slots = [agent._slot for agent in agents]
        is_awaited = batch._is_for_worker or is_ack_awaited(
            len(message_ids), batch.remaining, self._least_budget
        )
        self._send_queue.submit(Action(ACK, tuple(message_ids)), slots, at_once=is_awaited)

    def _narrowed(self, batch: Batch[Agent]) -> Batch[Agent]:
        staying = (each for each in batch.agents if self._carries(each))
        return replace(batch, agents=tuple(each for each in staying if each not in self._removed))

    def _confirm_if_drained(self) -> None:
        # Until then the server's window stays shut, so a slow consumer costs fixed memory.
        if self._unconfirmed_frame and not self._batches:
            self._send_queue.confirm_receipt(self._unconfirmed_frame)
            self._unconfirmed_frame = 0

    def _on_batches(self, batches: list[Batch[Agent]], frame: int) -> None:
        self._batches += (read_by(batch.agents[0].client, batch) for batch in batches)
        self._unconfirmed_frame = frame
        self._changed.set()
        self._confirm_if_drained()

    def _on_outcome(self, operation: QueuedOperation, outcome: delivery_pb2.Outcome) -> None:
        """An ack needs no follow-up."""

    def _on_cancelled(self, cancelled: delivery_pb2.Cancelled) -> None:
        """It has no turns."""

    def _on_detached(self, agent: Agent) -> None:
        self._removed.discard(agent)
        self._stale = True
        if agent.id and not self._agents:
            self._failure = agent._error
            self._changed.set()

    def _on_disconnected(self) -> None:
        self._batches.clear()
        self._unconfirmed_frame = 0
