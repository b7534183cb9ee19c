"""PostRequest and WaitForAnswers."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from compass.v1 import request_pb2 as pb
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.edge.permissions import authorise
from compass_api.node import Node
from compass_api.seeing_through import see_through
from compass_core.caller import Caller
from compass_core.errors import InvalidArgument
from compass_core.ids import parse_id
from compass_core.store.base.access import Credential
from compass_core.store.messages.posts import Draft
from compass_core.store.work import requests

_MOST_REQUESTS = 200
_MOST_WAIT_SECONDS = 300
# No announcement tells of an ack on another node's stream, so it also looks ever more rarely.
_SOONEST_LOOK_SECONDS, _LATEST_LOOK_SECONDS = 0.05, 2


class RequestServicer:
    def __init__(self, node: Node, runtime: DeliveryRuntime) -> None:
        self._node = node
        self._runtime = runtime

    async def PostRequest(
        self, request: pb.PostRequestRequest, caller: Caller
    ) -> pb.PostRequestResponse:
        draft = replace(requests.draft(request, self._node.settings), is_expected=True)
        return await see_through(self._post(caller, draft))

    async def _post(self, caller: Caller, draft: Draft) -> pb.PostRequestResponse:
        routing, channel = self._node.route_requests, (caller.workspace_id, draft.channel_id)
        routing.expect(channel)
        message = await self._node.database.run(
            caller.workspace_id, requests.post_request, caller, draft
        )
        routing.add_patient(channel, [message.id])
        routing.hurry(channel)
        return pb.PostRequestResponse(message=message)

    async def WaitForAnswers(
        self, request: pb.WaitForAnswersRequest, caller: Caller
    ) -> pb.WaitForAnswersResponse:
        if not 0 < len(request.message_ids) <= _MOST_REQUESTS:
            raise InvalidArgument(f"Name from 1 to {_MOST_REQUESTS} requests in message_ids.")
        ids, workspace_id = set(map(parse_id, request.message_ids)), caller.workspace_id
        until = time.monotonic() + min(request.wait_ms / 1000, _MOST_WAIT_SECONDS)
        woken, pause = asyncio.Event(), _SOONEST_LOOK_SECONDS
        with self._runtime.fanout(workspace_id).watching(woken) as watch:
            while True:
                woken.clear()
                standing = await self._node.database.run(
                    workspace_id, requests.standing, caller, ids, take=request.take
                )
                if standing.rewritten:
                    await self._runtime.announce_rewritten(workspace_id, standing.rewritten)
                if standing.outcomes or (left := until - time.monotonic()) <= 0:
                    break
                self._node.streams.refuse_if_draining()
                watch(standing.watched_ids)
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(left, pause, standing.seconds_left)):
                        await woken.wait()
                pause = min(2 * pause, _LATEST_LOOK_SECONDS)
                pause = _SOONEST_LOOK_SECONDS if woken.is_set() else pause
                caller = await self._node.authenticator.cached(Credential.of(caller))
                authorise(caller, "WaitForAnswers")
        if request.take and caller.is_agent and standing.outcomes:
            self._runtime.announce(workspace_id, [caller.id], here=True)
        return pb.WaitForAnswersResponse(outcomes=standing.outcomes)
