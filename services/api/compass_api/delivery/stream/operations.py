"""Commits the acks and turn changes that arrive on a stream, and reports their outcomes."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery import requests
from compass_api.delivery.committer import weight_of
from compass_api.delivery.fanout.reader import Reader
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.delivery.stream.wakeup import Wakeup
from compass_api.delivery.stream.writer import StreamWriter
from compass_api.observe import metrics
from compass_core.errors import InvalidArgument
from compass_core.ids import NO_ID, new_id, parse_id
from compass_core.settings import Settings
from compass_core.store.turns.turns import ENDINGS, Committed, Operation, Step

_STEPS = {
    pb.OPERATION_KIND_ACK: Step.ACK,
    pb.OPERATION_KIND_BEGIN_TURN: Step.BEGIN,
    pb.OPERATION_KIND_RENEW_TURN: Step.RENEW,
    pb.OPERATION_KIND_END_TURN: Step.END,
}
# In weight: about 40,000 message ids. The stream is not read while it has more waiting.
_MOST_UNCOMMITTED = 4_000


@dataclass(slots=True)
class _Progress:
    """An operation is one part for each workspace that its agents are in."""

    request: pb.Operation
    new_turn_id: str
    parts: list[tuple[list[Reader], Operation, asyncio.Future[Committed]]]
    stale_slots: list[int]
    arrived_at: float
    weight: int


class Operations:
    def __init__(
        self,
        settings: Settings,
        runtime: DeliveryRuntime,
        writer: StreamWriter,
        fail: Callable[[BaseException], None],
    ) -> None:
        self._settings = settings
        self._runtime = runtime
        self._writer = writer
        self._fail = fail
        self._uncommitted: list[_Progress] = []
        self._weight = 0
        self._some_committed = Wakeup()

    async def has_room(self) -> None:
        while self._weight > _MOST_UNCOMMITTED:
            await self._some_committed.wait()

    async def committed(self) -> None:
        while self._uncommitted:
            await self._some_committed.wait()

    def submit(self, request: pb.Operation) -> None:
        step = self._step(request)
        message_ids = self._message_ids(request)
        lease_seconds = requests.lease_seconds(self._settings, request.lease_seconds)
        new_turn_id = new_id() if step is Step.BEGIN else NO_ID
        if step is Step.ACK or step is Step.BEGIN:
            turn_ids = dict.fromkeys(request.slots, new_turn_id)
        else:
            turn_ids = dict(zip(request.slots, map(parse_id, request.turn_ids), strict=True))

        is_taking = step is Step.BEGIN or step is Step.RENEW
        weight = weight_of(len(request.slots), len(request.message_ids))
        progress = _Progress(request, new_turn_id, [], [], time.perf_counter(), weight)
        by_workspace: dict[str, list[Reader]] = defaultdict(list)
        for slot in turn_ids:
            if reader := self._writer.readers.get(slot):
                by_workspace[reader.workspace_id].append(reader)
            else:
                progress.stale_slots.append(slot)
        for workspace_id, readers in by_workspace.items():
            operation = Operation(
                step,
                {reader.caller.id: turn_ids[reader.slot] for reader in readers},
                message_ids,
                lease_seconds,
                {each.caller.id: each.epoch for each in readers} if step is Step.BEGIN else None,
                is_taking and all(each.mailbox.has_handed(message_ids) for each in readers),
                request.reason if step is Step.FAIL else "",
            )
            future = self._runtime.committer.apply(workspace_id, operation, self)
            future.add_done_callback(self._part_done)
            progress.parts.append((readers, operation, future))
        self._uncommitted.append(progress)
        self._weight += weight
        if not progress.parts:
            self._finish_in_order()

    def _message_ids(self, request: pb.Operation) -> frozenset[str]:
        """Those that the node has just handed out need no parsing, which is most of an ack."""
        if request.slots and len(request.message_ids) <= self._settings.max_ids_per_request:
            reader, named = self._writer.readers.get(request.slots[0]), request.message_ids[:]
            if reader is not None and reader.mailbox.has_handed(as_named := frozenset(named)):
                return as_named
        return requests.message_ids(self._settings, request.message_ids)

    def _step(self, request: pb.Operation) -> Step:
        if request.kind not in _STEPS:
            raise InvalidArgument(f"Operation kind {request.kind} is unknown. Set a known one.")
        step = _STEPS[request.kind]
        if step in (Step.RENEW, Step.END) and len(request.turn_ids) != len(request.slots):
            raise InvalidArgument("To renew or end turns, give one turn id for each slot.")
        most = self._settings.max_agents_per_stream * self._settings.max_batch_messages
        if len(request.slots) * max(len(request.message_ids), 1) > max(
            most, self._settings.max_ids_per_request
        ):
            raise InvalidArgument(f"An operation covers at most {most} deliveries. Split it.")
        if step is Step.END and request.cancelled:
            return Step.CANCEL
        if step is Step.END and (request.failed or request.interrupted):
            return Step.FAIL if request.failed else Step.INTERRUPT
        return step

    def _part_done(self, future: asyncio.Future[Committed]) -> None:
        if error := future.exception():
            self._fail(error)
        else:
            self._finish_in_order()

    def _finish_in_order(self) -> None:
        while self._uncommitted:
            futures = [future for _, _, future in self._uncommitted[0].parts]
            if not all(future.done() and not future.exception() for future in futures):
                break
            self._weight -= self._uncommitted[0].weight
            self._finish(self._uncommitted.pop(0))
        self._some_committed.wake()

    def _finish(self, progress: _Progress) -> None:
        """Mailboxes change as the outcome is queued, so it precedes any mail that follows."""
        for readers, operation, future in progress.parts:
            committed = future.result()
            if operation.step is Step.ACK or operation.step is Step.END:
                _time_ack(operation.message_ids, readers[0], progress.arrived_at)
            for reader in readers:
                reader.commit(operation, committed)
            if committed.stale:
                progress.stale_slots += (r.slot for r in readers if r.caller.id in committed.stale)
            if operation.step in ENDINGS:
                self._runtime.fanout(readers[0].workspace_id).wake_pollers(operation.turn_ids)
        request = progress.request
        if request.id:
            outcome = pb.Outcome(id=request.id, stale_slots=progress.stale_slots)
            if request.kind == pb.OPERATION_KIND_BEGIN_TURN:
                stale = set(progress.stale_slots)
                outcome.turn_ids.extend(
                    "" if slot in stale else progress.new_turn_id for slot in request.slots
                )
            self._writer.send(pb.ListenResponse(outcomes=[outcome]))


def _time_ack(message_ids: frozenset[str], reader: Reader, arrived_at: float) -> None:
    """One reader stands for all that the operation names."""
    if message_ids:
        steers = reader.mailbox.steers.out
        has_steer = steers and not message_ids.isdisjoint(steers)
        kind = metrics.FANOUT.steers if has_steer else metrics.FANOUT.delivers
        kind.ack.observe(time.perf_counter() - arrived_at)
