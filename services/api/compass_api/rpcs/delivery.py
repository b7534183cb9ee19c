"""The RPCs of DeliveryService."""

from collections.abc import Sequence

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery import requests
from compass_api.delivery.polls import Polls
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.delivery.stream.listen_call import ListenCall
from compass_api.node import Node
from compass_api.rpc import Context
from compass_api.seeing_through import see_through
from compass_core.caller import Caller
from compass_core.errors import FailedPrecondition
from compass_core.ids import NO_ID, new_id, parse_id
from compass_core.store.delivery.fetch import Request
from compass_core.store.oversight import parking
from compass_core.store.turns import snoozing
from compass_core.store.turns.turns import Operation, Step

_MOST_WAIT_SECONDS = 300


class DeliveryServicer:
    def __init__(self, node: Node, runtime: DeliveryRuntime) -> None:
        self._node = node
        self._runtime = runtime
        self._polls = Polls(node, runtime)

    async def Listen(self, caller: Caller | None, context: Context) -> None:
        stream = ListenCall(self._node, self._runtime, context, has_key=caller is not None)
        await self._node.streams.serve(stream.run, of_mail=True)

    async def Fetch(self, request: pb.FetchRequest, caller: Caller) -> pb.FetchResponse:
        budget = requests.budget(self._node.settings, request.max_messages, request.max_bytes)
        wait_seconds = min(request.wait_ms / 1000, _MOST_WAIT_SECONDS)
        turn_id = parse_id(request.turn_id)
        fetch = Request(caller, budget, request.include_pins, request.max_jobs, turn_id)
        return await self._polls.serve(fetch, wait_seconds)

    async def Ack(self, request: pb.AckRequest, caller: Caller) -> pb.AckResponse:
        message_ids = self._admit(caller, request.message_ids)
        await self._commit(caller, Operation(Step.ACK, {caller.id: NO_ID}, message_ids))
        return pb.AckResponse()

    async def Reject(self, request: pb.RejectRequest, caller: Caller) -> pb.RejectResponse:
        message_ids = requests.message_ids(self._node.settings, request.message_ids)
        await self._node.database.run(
            caller.workspace_id, parking.reject, caller.id, message_ids, request.reason
        )
        await self._runtime.announce(caller.workspace_id, [caller.id], here=True)
        return pb.RejectResponse()

    async def Snooze(self, request: pb.SnoozeRequest, caller: Caller) -> pb.SnoozeResponse:
        message_ids = requests.message_ids(self._node.settings, request.message_ids)
        await self._node.database.run(
            caller.workspace_id, snoozing.snooze, caller.id, message_ids, request.delay_ms
        )
        await self._runtime.announce(caller.workspace_id, [caller.id], here=True)
        return pb.SnoozeResponse()

    async def BeginTurn(self, request: pb.BeginTurnRequest, caller: Caller) -> pb.BeginTurnResponse:
        settings = self._node.settings
        turn_id = parse_id(request.turn_id) if request.turn_id else new_id()
        operation = Operation(
            Step.RENEW if request.turn_id else Step.BEGIN,
            {caller.id: turn_id},
            self._admit(caller, request.message_ids),
            requests.lease_seconds(settings, request.lease_seconds),
        )
        if not await self._commit(caller, operation):
            raise FailedPrecondition(
                "That turn is no longer open: it ended, lapsed or was replaced. Begin a new one."
            )
        return pb.BeginTurnResponse(turn_id=turn_id)

    async def EndTurn(self, request: pb.EndTurnRequest, caller: Caller) -> pb.EndTurnResponse:
        operation = Operation(
            Step.FAIL if request.failed else Step.END,
            {caller.id: parse_id(request.turn_id)},
            self._admit(caller, request.ack_message_ids),
            reason=request.reason if request.failed else "",
        )
        await self._commit(caller, operation)
        return pb.EndTurnResponse()

    def _admit(self, caller: Caller, typed_ids: Sequence[str]) -> frozenset[str]:
        # First, since reading the ids is much of the work.
        self._runtime.committer.refuse_backlog(caller)
        return requests.message_ids(self._node.settings, typed_ids)

    async def _commit(self, caller: Caller, operation: Operation) -> bool:
        """Commit, and tell whichever node has the agent. Returns False for a stale turn."""
        committing = self._runtime.committer.apply(caller.workspace_id, operation, caller.key_id)

        async def commit() -> bool:
            committed = await committing
            if operation.step is not Step.RENEW:
                await self._runtime.announce(caller.workspace_id, [caller.id], here=True)
            return not committed.stale

        return await see_through(commit())
