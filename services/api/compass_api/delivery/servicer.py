"""The RPCs of DeliveryService."""

import asyncio
import time
from contextlib import suppress

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery import requests
from compass_api.delivery.deliveries import deliveries_of, remaining_after
from compass_api.delivery.dispatch import Dispatch
from compass_api.delivery.frames import count_offer, trace_offer
from compass_api.delivery.stream import Stream
from compass_api.keys import BAD_KEY
from compass_api.node import Node
from compass_api.permissions import PERMISSIONS, authorise
from compass_api.rpc import Context
from compass_core import logs
from compass_core.caller import Caller
from compass_core.errors import FailedPrecondition, Unauthenticated
from compass_core.ids import NO_ID, new_id, parse_id
from compass_core.store import parking
from compass_core.store.fetch import fetch
from compass_core.store.turns import Operation, Step

_MOST_WAIT_SECONDS = 300
# A poll looks again this often unprompted, in case a notice was lost or Redis is down.
_LOOK_AGAIN_SECONDS = 1.5


class DeliveryServicer:
    def __init__(self, node: Node, dispatch: Dispatch) -> None:
        self._node = node
        self._dispatch = dispatch

    async def Listen(self, caller: Caller | None, context: Context) -> None:
        stream = Stream(self._node, self._dispatch, context, has_key=caller is not None)
        await self._node.streams.serve(stream.run)

    async def Fetch(self, request: pb.FetchRequest, caller: Caller) -> pb.FetchResponse:
        budget = requests.budget(self._node.settings, request.max_messages, request.max_bytes)
        deadline = time.monotonic() + min(request.wait_ms / 1000, _MOST_WAIT_SECONDS)
        online_at = free_at = time.time()
        was_busy = False
        with self._dispatch.hub(caller.workspace_id).polling(caller.id) as woken:
            while True:
                woken.clear()
                fetched = await self._node.database.run(
                    caller.workspace_id, fetch, caller, budget, request.include_pins
                )
                if fetched.caller is None:
                    raise Unauthenticated(BAD_KEY)
                authorise(fetched.caller, PERMISSIONS["Fetch"], "Fetch")
                if was_busy:
                    free_at = time.time()
                if fetched.offer:
                    count_offer(caller.workspace_id, fetched.offer, 1, online_at, free_at)
                    if logs.is_tracing():
                        trace_offer(fetched.offer, [caller.id])
                if fetched.offer or fetched.pins:
                    return pb.FetchResponse(
                        deliveries=deliveries_of(fetched.offer, fetched.pins),
                        remaining=remaining_after(fetched.offer),
                    )
                left = deadline - time.monotonic()
                if left <= 0 or self._node.streams.draining:
                    return pb.FetchResponse()
                was_busy = fetched.is_busy
                with suppress(TimeoutError):
                    async with asyncio.timeout(
                        min(left, _LOOK_AGAIN_SECONDS, fetched.backoff_seconds or left)
                    ):
                        await woken.wait()

    async def Ack(self, request: pb.AckRequest, caller: Caller) -> pb.AckResponse:
        message_ids = requests.message_ids(self._node.settings, request.message_ids)
        await self._commit(caller, Operation(Step.ACK, {caller.id: NO_ID}, message_ids))
        return pb.AckResponse()

    async def Reject(self, request: pb.RejectRequest, caller: Caller) -> pb.RejectResponse:
        message_ids = requests.message_ids(self._node.settings, request.message_ids)
        await self._node.database.run(
            caller.workspace_id, parking.reject, caller.id, message_ids, request.reason
        )
        await self._dispatch.announce(caller.workspace_id, [caller.id], here=True)
        return pb.RejectResponse()

    async def BeginTurn(self, request: pb.BeginTurnRequest, caller: Caller) -> pb.BeginTurnResponse:
        settings = self._node.settings
        turn_id = parse_id(request.turn_id) if request.turn_id else new_id()
        operation = Operation(
            Step.RENEW if request.turn_id else Step.BEGIN,
            {caller.id: turn_id},
            requests.message_ids(settings, request.message_ids),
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
            requests.message_ids(self._node.settings, request.ack_message_ids),
        )
        await self._commit(caller, operation)
        return pb.EndTurnResponse()

    async def _commit(self, caller: Caller, operation: Operation) -> bool:
        """Commit, and tell whichever node has the agent. Returns False for a stale turn."""

        async def commit() -> bool:
            committed = await self._dispatch.ledger.apply(caller.workspace_id, operation)
            if operation.step is not Step.RENEW:
                await self._dispatch.announce(caller.workspace_id, [caller.id], here=True)
            return not committed.stale

        return await asyncio.shield(commit())
