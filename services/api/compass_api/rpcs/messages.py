"""Posts, edits and answers; history and search; topics and pins."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from compass.v1 import comms_pb2 as pb
from compass_api.node import Node
from compass_api.posting.plain_posts import PlainPosts
from compass_core.caller import Caller
from compass_core.observe import logs
from compass_core.store.messages import (
    asks,
    edits,
    messages,
    open_asks,
    pins,
    posts,
    search,
    topics,
)

T = TypeVar("T")


class MessageServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings
        self._writing: set[asyncio.Task[Any]] = set()
        self._plain_posts = PlainPosts(node.database, node.route_requests.add, node.batch_windows)

    async def PostMessage(
        self, request: pb.PostMessageRequest, caller: Caller
    ) -> pb.PostMessageResponse:
        draft = posts.draft(request, self._limits)
        message = await self._plain_posts.post(caller, draft) if posts.is_plain(draft) else None
        if message is None:
            message = await self._finish(self._run(caller.workspace_id, posts.post, caller, draft))
        if logs.is_tracing():
            logs.trace(
                "posted",
                [message.id],
                workspace_id=caller.workspace_id,
                channel_id=draft.channel_id,
                author_id=caller.id,
            )
        return pb.PostMessageResponse(message=message)

    async def UpdateMessage(
        self, request: pb.UpdateMessageRequest, caller: Caller
    ) -> pb.UpdateMessageResponse:
        message = await self._finish(
            self._run(caller.workspace_id, edits.update_message, caller, request, self._limits)
        )
        return pb.UpdateMessageResponse(message=message)

    async def RespondToAsk(
        self, request: pb.RespondToAskRequest, caller: Caller
    ) -> pb.RespondToAskResponse:
        await self._finish(
            self._run(caller.workspace_id, asks.respond, caller, request, self._limits)
        )
        return pb.RespondToAskResponse()

    async def ListMessages(
        self, request: pb.ListMessagesRequest, caller: Caller
    ) -> pb.ListMessagesResponse:
        found = await self._run(caller.workspace_id, messages.list_messages, caller, request)
        return pb.ListMessagesResponse(messages=found)

    async def GetMessage(
        self, request: pb.GetMessageRequest, caller: Caller
    ) -> pb.GetMessageResponse:
        found = await self._run(
            caller.workspace_id, messages.get_message, caller, request.message_id
        )
        return pb.GetMessageResponse(message=found)

    async def ListAsks(self, request: pb.ListAsksRequest, caller: Caller) -> pb.ListAsksResponse:
        page = await self._run(caller.workspace_id, open_asks.list_asks, caller, request)
        return pb.ListAsksResponse(messages=page.items, next_page_token=page.next_token)

    async def SearchMessages(
        self, request: pb.SearchMessagesRequest, caller: Caller
    ) -> pb.SearchMessagesResponse:
        found = await self._run(caller.workspace_id, search.search_messages, caller, request)
        return pb.SearchMessagesResponse(messages=found)

    async def ListTopics(
        self, request: pb.ListTopicsRequest, caller: Caller
    ) -> pb.ListTopicsResponse:
        page = await self._run(caller.workspace_id, topics.list_topics, caller, request)
        return pb.ListTopicsResponse(topics=page.items, next_page_token=page.next_token)

    async def UpdateTopic(
        self, request: pb.UpdateTopicRequest, caller: Caller
    ) -> pb.UpdateTopicResponse:
        topic = await self._run(
            caller.workspace_id, topics.update_topic, caller, request, self._limits
        )
        return pb.UpdateTopicResponse(topic=topic)

    async def UpdatePinnedBoard(
        self, request: pb.UpdatePinnedBoardRequest, caller: Caller
    ) -> pb.UpdatePinnedBoardResponse:
        channel = await self._run(caller.workspace_id, pins.update_board, caller, request)
        return pb.UpdatePinnedBoardResponse(channel=channel)

    async def _finish(self, write: Coroutine[Any, Any, T]) -> T:
        """A client that hangs up must not come between the commit and the request to route."""
        task = asyncio.create_task(write)
        self._writing.add(task)
        task.add_done_callback(self._release)
        return await asyncio.shield(task)

    def _release(self, task: asyncio.Task[Any]) -> None:
        self._writing.discard(task)
        if not task.cancelled():
            task.exception()  # Or asyncio would log a refusal whose client has gone.
