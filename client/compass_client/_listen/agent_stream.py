"""One Listen stream for many agents, kept alive across outages. Listener and Runner extend it."""

import asyncio
import itertools
import logging
import time
from abc import ABC, abstractmethod
from contextlib import suppress

import grpc

from compass.v1 import delivery_pb2
from compass_client._client import Client
from compass_client._connection import Outage
from compass_client._errors import (
    CompassError,
    InvalidArgument,
    Unavailable,
    error_of_call,
    error_of_detach,
)
from compass_client._listen.agent import Agent
from compass_client._listen.send_queue import QueuedOperation, SendQueue
from compass_client._mail import Batch, batches_of

log = logging.getLogger("compass_client")
connection_log = log.getChild("connection")

# How long closing waits for the last acks. Without them, messages come again; none is lost.
_FLUSH_SECONDS = 5


class AgentStream(ABC):
    """All hooks run synchronously, in the order of the frame that caused them."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._send_queue = SendQueue()
        self._agents: dict[int, Agent] = {}
        # Never reused, so a late frame cannot be taken for another agent's.
        self._slots = itertools.count(1)
        self._task: asyncio.Task[None] | None = None
        self._empty = asyncio.Event()
        self._empty.set()
        self._closed = False

    @abstractmethod
    def _on_batches(self, batches: list[Batch[Agent]], frame: int) -> None: ...

    @abstractmethod
    def _on_outcome(self, operation: QueuedOperation, outcome: delivery_pb2.Outcome) -> None: ...

    @abstractmethod
    def _on_cancelled(self, cancelled: delivery_pb2.Cancelled) -> None: ...

    @abstractmethod
    def _on_detached(self, agent: Agent) -> None: ...

    @abstractmethod
    def _on_disconnected(self) -> None: ...

    def _attach(
        self,
        key: str | None,
        workspace: str | None,
        max_messages: int,
        max_bytes: int,
        max_jobs: int,
        *,
        pins: bool,
    ) -> Agent:
        if self._closed:
            raise RuntimeError(f"This {type(self).__name__} is closed. Make a new one.")
        if not all(0 < each < 2**32 for each in (max_messages, max_bytes, max_jobs)):
            raise ValueError("max_messages, max_bytes and max_jobs must be from 1 to 2**32 - 1.")
        key = self._client._credentials.key if key is None else key
        client = self._client.with_key(key, workspace=workspace)
        client._require_key()
        agent = Agent(client, next(self._slots), max_messages, max_bytes, max_jobs, pins)
        self._agents[agent._slot] = agent
        self._empty.clear()
        self._send_queue.attach(agent)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._stay_connected())
        return agent

    async def _until_attached(self, agent: Agent) -> Agent:
        try:
            await agent._answered.wait()
        except asyncio.CancelledError:
            self.remove(agent)
            raise
        if not agent.id:
            raise agent._error or Unavailable("The stream was closed before the agent attached.")
        return agent

    @abstractmethod
    def remove(self, agent: Agent) -> None: ...

    def _carries(self, agent: Agent) -> bool:
        return self._agents.get(agent._slot) is agent

    def _detach(self, agent: Agent) -> None:
        """Let an agent go, once its acks have committed."""

        def ask() -> None:
            if self._carries(agent):
                agent._leaving = True
                self._send_queue.detach(agent._slot)

        self._send_queue.when_flushed(ask)

    async def _flushed(self) -> None:
        if self._agents:
            await self._send_queue.flushed()

    async def _disconnect(self) -> None:
        self._closed = True
        try:
            async with asyncio.timeout(_FLUSH_SECONDS):
                # Twice, because a turn that was still opening is ended only once it has opened.
                await self._flushed()
                await self._flushed()
        except TimeoutError:
            connection_log.warning(
                "Compass did not confirm the last acks. Those messages may come again."
            )
        finally:
            self._drop_all(None)
            if self._task is not None:
                self._task.cancel()
                await asyncio.wait([self._task])

    async def _stay_connected(self) -> None:
        """Runs while there are agents."""
        outage = Outage()
        error = None
        try:
            while self._agents:
                if error is None or self._client._connection.is_worth_a_call():
                    error, worked = await self._converse()
                    outage = Outage() if worked else outage
                self._on_disconnected()
                self._give_up_where_hopeless(error)
                self._send_queue.restart(self._agents.values())
                if any(agent.id for agent in self._agents.values()):
                    outage.report(error)
                await asyncio.sleep(outage.next_delay())
        except Exception as error:
            log.exception("The stream failed.")
            self._drop_all(CompassError(f"The stream failed: {error!r}"))
        except asyncio.CancelledError:
            self._drop_all(Unavailable("The client was closed while its agents were listening."))
            raise

    def _give_up_where_hopeless(self, error: CompassError) -> None:
        added_before = time.monotonic() - self._client._connection.retry_for
        for agent in list(self._agents.values()):
            never_reached = not agent.id and agent._added_at <= added_before
            if agent._leaving:
                self._drop(agent, None)
            elif never_reached or isinstance(error, InvalidArgument):
                self._drop(agent, error)

    async def _converse(self) -> tuple[CompassError, bool]:
        """Read one call to its end. Returns why it ended, and whether it attached anybody."""
        connection = self._client._connection
        call = connection.delivery.Listen()
        writer = asyncio.create_task(self._write(call))
        worked = False
        try:
            async for frame in call:
                worked = worked or bool(frame.attached)
                self._read(frame)
            return Unavailable("The server ended the stream."), worked
        except grpc.aio.AioRpcError as failure:
            return error_of_call(failure, connection.endpoint.url), worked
        finally:
            writer.cancel()
            call.cancel()

    async def _write(
        self,
        call: "grpc.aio.StreamStreamCall[delivery_pb2.ListenRequest, delivery_pb2.ListenResponse]",
    ) -> None:
        # The reader learns how the call ended, and reports it.
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
            while True:
                await call.write(await self._send_queue.next_frame())

    def _read(self, frame: delivery_pb2.ListenResponse) -> None:
        if not (frame.frame or frame.ListFields()):
            self._send_queue.answer_heartbeat()
        for result in frame.attached:
            if agent := self._agents.get(result.slot):
                agent._attached(result)
        for outcome in frame.outcomes:
            if operation := self._send_queue.confirm(outcome.id):
                self._on_outcome(operation, outcome)
        self._send_queue.notify_watchers()
        for detached in frame.detached:
            if agent := self._agents.get(detached.slot):
                self._drop(agent, error_of_detach(detached))
        for cancelled in frame.cancelled:
            if agent := self._agents.get(cancelled.slot):
                agent._serial = cancelled.serial
                self._on_cancelled(cancelled)
        if frame.frame:
            self._on_batches(list(batches_of(frame, self._agents)), frame.frame)

    def _drop(self, agent: Agent, error: CompassError | None) -> None:
        if self._agents.pop(agent._slot, None) is None:
            return
        if error is not None and agent.id:
            log.warning("@%s has stopped listening. %s", agent.handle, error)
        agent._detached(error)
        if not self._agents:
            self._empty.set()
        self._on_detached(agent)

    def _drop_all(self, error: CompassError | None) -> None:
        for agent in list(self._agents.values()):
            self._drop(agent, error)
        self._send_queue.restart(())
