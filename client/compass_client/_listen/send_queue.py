"""Everything that a stream has yet to send or to see confirmed, packed into few frames."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from compass.v1 import delivery_pb2
from compass_client._listen.agent import DEFAULT_MAX_MESSAGES, Agent

ACK = delivery_pb2.OPERATION_KIND_ACK
BEGIN_TURN = delivery_pb2.OPERATION_KIND_BEGIN_TURN
RENEW_TURN = delivery_pb2.OPERATION_KIND_RENEW_TURN
END_TURN = delivery_pb2.OPERATION_KIND_END_TURN

# The server takes 10,000 ids and a million deliveries in an operation, and 4 MiB in a frame. One
# more part of the largest size still fits a frame that has reached _FRAME_BYTES.
_MOST_IDS = 4_000
_MOST_DELIVERIES = 100_000
_FRAME_BYTES = 2 * 1024 * 1024
# What nobody is waiting for lingers, to share a frame and to stay out of a fan-out's way.
_LINGER_SECONDS = 0.4
# Half the server's window.
_MOST_UNCONFIRMED_FRAMES = 2


class Action(NamedTuple):
    """Agents that take an equal action share one operation."""

    kind: "delivery_pb2.OperationKind.ValueType"
    message_ids: tuple[str, ...] = ()
    lease_seconds: int = 0
    failed: bool = False
    reason: str = ""
    interrupted: bool = False
    cancelled: bool = False


@dataclass(slots=True)
class QueuedOperation:
    id: int
    action: Action
    slots: list[int] = field(default_factory=list)
    turn_ids: list[str] = field(default_factory=list)


def is_ack_awaited(messages: int, remaining: int, budget: int) -> bool:
    """Unacked mail counts against the budget, so an ack may be what more mail waits for."""
    return remaining > 0 or 2 * messages >= budget or 2 * messages >= DEFAULT_MAX_MESSAGES


def _most_slots(message_ids: Sequence[str]) -> int:
    return min(_MOST_IDS, _MOST_DELIVERIES // (len(message_ids) or 1))


class SendQueue:
    def __init__(self) -> None:
        self._received = 0
        self._attaches: deque[Agent] = deque()
        self._detaches: list[int] = []
        self._last_id = 0
        self._unsent: deque[QueuedOperation] = deque()
        self._joinable: dict[Action, QueuedOperation] = {}
        self._last_ack: QueuedOperation | None = None
        self._last_ack_room = 0
        # Sent or not, in the order of their ids.
        self._unconfirmed: dict[int, QueuedOperation] = {}
        self._watchers: deque[tuple[int, Callable[[], object]]] = deque()
        self._has_work = asyncio.Event()
        self._confirmed = 0
        self._owes_heartbeat = False
        self._lingering: asyncio.TimerHandle | None = None

    def confirm_receipt(self, frame: int) -> None:
        self._received = frame
        self._send(at_once=frame - self._confirmed >= _MOST_UNCONFIRMED_FRAMES)

    def answer_heartbeat(self) -> None:
        """Send a frame, empty if need be: a proxy may time each direction on its own."""
        self._owes_heartbeat = True
        self._has_work.set()

    def attach(self, agent: Agent) -> None:
        self._attaches.append(agent)
        self._has_work.set()

    def detach(self, slot: int) -> None:
        self._detaches.append(slot)
        self._has_work.set()

    def submit(
        self,
        action: Action,
        slots: Sequence[int],
        turn_ids: Sequence[str] = (),
        *,
        at_once: bool = True,
    ) -> None:
        while len(ids := action.message_ids) > _MOST_IDS:
            if action.kind in (ACK, END_TURN):
                self.submit(Action(ACK, ids[:_MOST_IDS]), slots)
            action = action._replace(message_ids=ids[_MOST_IDS:])
        most_slots = _most_slots(ids)
        for start in range(0, len(slots), most_slots):
            some = slots[start : start + most_slots]
            operation = self._joinable.get(action)
            if operation is None or len(operation.slots) + len(some) > most_slots:
                operation = self._start(action)
            operation.slots += some
            operation.turn_ids += turn_ids[start : start + most_slots]
        self._send(at_once=at_once)

    def ack(self, message_ids: tuple[str, ...], slot: int, *, at_once: bool) -> None:
        """`submit`, and quicker for agents that ack the same one after another."""
        last = self._last_ack
        if (
            last is not None
            and last.action.message_ids == message_ids
            and len(last.slots) < self._last_ack_room
        ):
            last.slots.append(slot)
            self._send(at_once=at_once)
        else:
            self.submit(action := Action(ACK, message_ids), [slot], at_once=at_once)
            self._last_ack, self._last_ack_room = (
                self._joinable.get(action),
                _most_slots(message_ids),
            )

    def confirm(self, operation_id: int) -> QueuedOperation | None:
        return self._unconfirmed.pop(operation_id, None)

    def when_flushed(self, callback: Callable[[], object]) -> None:
        """Call back once all that was submitted so far has committed or been given up."""
        self._watchers.append((self._last_id, callback))
        self._has_work.set()
        self.notify_watchers()

    async def flushed(self) -> None:
        if self._unconfirmed:
            self.when_flushed((done := asyncio.Event()).set)
            await done.wait()

    def notify_watchers(self) -> None:
        while self._watchers:
            oldest = next(iter(self._unconfirmed), self._last_id + 1)
            if oldest <= self._watchers[0][0]:
                return
            self._watchers.popleft()[1]()

    def restart(self, agents: Iterable[Agent]) -> None:
        """Prepare for a new stream: attach everybody, then repeat what was not confirmed."""
        self._received = self._confirmed = 0
        self._owes_heartbeat = False
        self._attaches = deque(agents)
        self._detaches.clear()
        self._close_operations()
        # A BEGIN_TURN too, or mail that it took could be overtaken before any handler saw it.
        if not self._attaches:
            self._unconfirmed.clear()
        self._unsent = deque(self._unconfirmed.values())
        self._has_work.set()
        self.notify_watchers()

    async def next_frame(self) -> delivery_pb2.ListenRequest:
        await self._has_work.wait()
        while not (
            self._owes_heartbeat
            or self._received
            or self._attaches
            or self._unsent
            or self._detaches
        ):
            self._has_work.clear()
            await self._has_work.wait()
        self._owes_heartbeat = False
        if self._lingering is not None:
            self._lingering.cancel()
            self._lingering = None
        frame = delivery_pb2.ListenRequest(received=self._received)
        self._confirmed, self._received = self._received or self._confirmed, 0
        self._close_operations()
        # Sharing operations shuffles an agent's own. Kinds are numbered in the order of a turn.
        self._unsent = deque(sorted(self._unsent, key=lambda operation: operation.action.kind))
        room = _FRAME_BYTES
        while self._attaches and room > 0:
            attach = self._attaches.popleft()._attach_request()
            frame.attaches.append(attach)
            room -= attach.ByteSize()
        while self._unsent and room > 0:
            operation = self._unsent.popleft()
            room -= frame.operations.add(
                id=operation.id,
                slots=operation.slots,
                turn_ids=operation.turn_ids,
                **operation.action._asdict(),
            ).ByteSize()
        if room > 0:
            frame.detach_slots.extend(self._detaches)
            self._detaches.clear()
            self._has_work.clear()
        return frame

    def _close_operations(self) -> None:
        self._joinable.clear()
        self._last_ack = None

    def _send(self, *, at_once: bool) -> None:
        if at_once:
            self._has_work.set()
        elif self._lingering is None:
            loop = asyncio.get_running_loop()
            self._lingering = loop.call_later(_LINGER_SECONDS, self._has_work.set)

    def _start(self, action: Action) -> QueuedOperation:
        self._last_id += 1
        operation = self._joinable[action] = QueuedOperation(self._last_id, action)
        self._unconfirmed[operation.id] = operation
        self._unsent.append(operation)
        return operation
