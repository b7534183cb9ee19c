"""An agent that takes turns on a stream of its own, without the SDK.

The SDK hides what comes during a turn, and cannot tell how old a frame is. This sees both.
"""

import asyncio
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count

import grpc

from chaos.history import OpenTurn
from chaos.load.cast import Habit, Member
from chaos.load.witness import Witness
from compass.v1 import delivery_pb2 as pb
from compass.v1 import delivery_pb2_grpc
from compass_client import Delivery

_LEASE_SECONDS = 60
_PROBE_SECONDS = 0.25
_RECONNECT_SECONDS = 0.2
# An abandoned turn's messages come again one to a turn.
_MORTAL_BATCH = 25
_NO_ANSWER = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED
# The status that grpcio itself makes up when a write is the first to meet a broken connection.
_FAILED_WRITE = "INTERNAL Internal error from Core"
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1_000),
)


class WireReader:
    """One run of an agent, from its start until it is killed or let go."""

    def __init__(
        self, member: Member, address: str, witness: Witness, is_done: Callable[[float], bool]
    ) -> None:
        """`is_done` says whether a turn that has lasted so many seconds should end."""
        self.reconnects = True
        self.has_attached = False
        self._member = member
        self._key = member.key
        self._address = address
        self._witness = witness
        self._now = witness.recorder.now
        self._is_done = is_done
        self._reader_id = uuid.uuid4().hex
        self._ids = count(1)
        # No frame that is yet to come was made before this moment.
        self._since = self._now()
        self._turn_id = ""
        self._begun_at = self._confirmed_at = 0.0
        self._held: dict[str, Delivery] = {}
        self._is_behind = False
        # These belong to one connection.
        self._outgoing: asyncio.Queue[pb.ListenRequest] = asyncio.Queue()
        self._sent_at: dict[int, float] = {}
        self._changing_turn: pb.Operation | None = None

    async def run(self) -> pb.Detached | None:
        """Returns why the fleet let it go, or None if its stream broke and it may not reconnect."""
        async with grpc.aio.insecure_channel(self._address, _OPTIONS) as channel:
            while self.reconnects:
                try:
                    if detached := await self._converse(channel):
                        return detached
                except grpc.aio.AioRpcError as error:
                    failure = f"{error.code().name} {error.details()}"
                    if error.code() not in _NO_ANSWER and failure != _FAILED_WRITE:
                        self._witness.recorder.surprise(f"{self._member.handle} heard {failure}")
                await asyncio.sleep(_RECONNECT_SECONDS)
        return None

    async def _converse(self, channel: grpc.aio.Channel) -> pb.Detached | None:
        self._attach()
        call = delivery_pb2_grpc.DeliveryServiceStub(channel).Listen()
        tasks = [asyncio.create_task(self._write(call))]
        try:
            async for frame in call:
                if frame.attached:
                    self.has_attached = True
                    tasks.append(asyncio.create_task(self._probe()))
                self._read(frame)
                if frame.detached:
                    return frame.detached[0]
            return None
        finally:
            call.cancel()
            for task in tasks:
                task.cancel()

    def _attach(self) -> None:
        """A turn that was being begun or ended is given up, and its mail comes again."""
        if not self._turn_id:
            self._held.clear()
        self._outgoing, self._sent_at, self._changing_turn = asyncio.Queue(), {}, None
        self._since = self._now()
        attach = pb.Attach(
            key=self._key,
            workspace=self._member.workspace,
            max_messages=_MORTAL_BATCH if self._member.habit is Habit.DIES else 0,
            reader_id=self._reader_id,
            attempt=next(self._ids),
            reconnect=self.has_attached,
            turn_id=self._turn_id,
        )
        self._outgoing.put_nowait(pb.ListenRequest(attaches=[attach]))

    async def _write(
        self, call: "grpc.aio.StreamStreamCall[pb.ListenRequest, pb.ListenResponse]"
    ) -> None:
        # The reading side learns how the call ended.
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
            while True:
                await call.write(await self._outgoing.get())

    async def _probe(self) -> None:
        """An ack for nobody changes nothing, but what follows its outcome was made after it."""
        while True:
            await asyncio.sleep(_PROBE_SECONDS)
            if not self._sent_at:
                self._submit(pb.Operation(kind=pb.OPERATION_KIND_ACK))
            self._take_turns()

    def _submit(self, operation: pb.Operation) -> pb.Operation:
        operation.id = next(self._ids)
        self._sent_at[operation.id] = self._now()
        self._outgoing.put_nowait(pb.ListenRequest(operations=[operation]))
        return operation

    def _read(self, frame: pb.ListenResponse) -> None:
        for outcome in frame.outcomes:
            self._since = max(self._since, self._sent_at.pop(outcome.id))
            if self._changing_turn is not None and outcome.id == self._changing_turn.id:
                self._turn_changed(outcome)
        if frame.frame:
            self._outgoing.put_nowait(pb.ListenRequest(received=frame.frame))
        for batch in frame.batches:
            self._receive(list(_deliveries(frame, batch)))
            self._is_behind = batch.retry or batch.remaining > 0
        self._take_turns()

    def _receive(self, deliveries: list[Delivery]) -> None:
        self._since = max(self._since, self._witness.newest_invoked(deliveries))
        self._witness.received((self._member.number,), deliveries, self._since, acked=False)
        # What crosses a change of turn is dropped, and so must come again.
        if self._changing_turn is None:
            self._held.update((each.id, each) for each in deliveries)

    def _turn_changed(self, outcome: pb.Outcome) -> None:
        self._changing_turn = None
        self._turn_id = outcome.turn_ids[0] if outcome.turn_ids else ""
        self._confirmed_at = self._now()
        if not self._turn_id:
            self._held.clear()

    def _take_turns(self) -> None:
        if self._changing_turn is not None or not self._held:
            return
        if not self._turn_id:
            self._begin_turn()
        elif self._is_behind or self._is_done(self._now() - self._confirmed_at):
            self._end_turn()

    def _begin_turn(self) -> None:
        self._begun_at = self._now()
        self._changing_turn = self._submit(
            pb.Operation(
                kind=pb.OPERATION_KIND_BEGIN_TURN,
                slots=[0],
                message_ids=self._held,
                lease_seconds=_LEASE_SECONDS,
            )
        )

    def _end_turn(self) -> None:
        number, turn_id, self._turn_id = self._member.number, self._turn_id, ""
        # The attach of another run, even a delayed one of a dead run, may end a mortal's turn.
        if self._member.habit is not Habit.DIES:
            until = min(self._now(), self._begun_at + _LEASE_SECONDS)
            self._witness.recorder.add(OpenTurn(number, self._confirmed_at, until))
        self._witness.acking(number, self._held.values())
        self._changing_turn = self._submit(
            pb.Operation(
                kind=pb.OPERATION_KIND_END_TURN,
                slots=[0],
                message_ids=self._held,
                turn_ids=[turn_id],
            )
        )


def _deliveries(frame: pb.ListenResponse, batch: pb.Batch) -> Iterator[Delivery]:
    for is_steer, indexes in (True, batch.steers), (False, batch.delivers):
        for index in indexes:
            envelope = frame.envelopes[index]
            yield Delivery(
                envelope.message.id,
                envelope.message,
                envelope.channel_name,
                envelope.topic_name,
                is_steer,
                index in batch.redelivered,
            )
