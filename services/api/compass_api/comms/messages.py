"""Posting, history and topics."""

import asyncio

from compass.v1 import comms_pb2 as pb
from compass_api.comms.post_rate import PostRate
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.store import messages, posts, topics


class MessageServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings
        self._post_rate = PostRate(node.settings.post_rate, node.settings.post_burst)
        self._posting: set[asyncio.Task[pb.Message]] = set()

    async def PostMessage(
        self, request: pb.PostMessageRequest, caller: Caller
    ) -> pb.PostMessageResponse:
        self._post_rate.take(caller.key_id)
        draft = posts.draft(request, self._limits)
        task = asyncio.create_task(self._run(caller.workspace_id, posts.post, caller, draft))
        self._posting.add(task)
        task.add_done_callback(self._release)
        # A client that hangs up must not come between the commit and the request to route.
        return pb.PostMessageResponse(message=await asyncio.shield(task))

    async def ListMessages(
        self, request: pb.ListMessagesRequest, caller: Caller
    ) -> pb.ListMessagesResponse:
        found = await self._run(caller.workspace_id, messages.list_messages, caller, request)
        return pb.ListMessagesResponse(messages=found)

    async def ListTopics(
        self, request: pb.ListTopicsRequest, caller: Caller
    ) -> pb.ListTopicsResponse:
        page = await self._run(caller.workspace_id, topics.list_topics, caller, request)
        return pb.ListTopicsResponse(topics=page.items, next_page_token=page.next_token)

    def _release(self, task: asyncio.Task[pb.Message]) -> None:
        self._posting.discard(task)
        if not task.cancelled():
            task.exception()  # Or asyncio would log a refusal whose client has gone.
