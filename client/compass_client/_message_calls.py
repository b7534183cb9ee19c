"""Posting and history, and mail for an agent that polls instead of listening."""

import uuid
from collections.abc import Iterable

from compass.v1 import comms_pb2, delivery_pb2
from compass_client._calls import is_id, listed
from compass_client._channel_calls import ChannelCalls, ChannelRef
from compass_client._errors import NotFound
from compass_client._mail import Batch, fetched_batch

_MESSAGES_PER_PAGE = 200


class MessageCalls(ChannelCalls):
    async def post(
        self,
        channel: ChannelRef,
        content: str | Iterable[comms_pb2.MessageBlock],
        *,
        topic: str = "",
        create_topic: bool = False,
        client_request_id: str = "",
    ) -> comms_pb2.Message:
        """Post once, however often the call has to be retried.

        Pass your own `client_request_id` to extend that promise across restarts of your process.
        """
        request = comms_pb2.PostMessageRequest(
            channel_id=await self._channel_id(channel),
            blocks=[comms_pb2.MessageBlock(text=content)] if isinstance(content, str) else content,
            create_topic=create_topic,
            client_request_id=client_request_id or uuid.uuid4().hex,
        )
        if is_id(topic):
            request.topic_id = topic
        elif topic:
            request.topic_name = topic
        return (await self._call(self._connection.comms.PostMessage, request)).message

    async def list_messages(
        self, channel: ChannelRef, *, limit: int = 50, topic: str = "", before: str = ""
    ) -> list[comms_pb2.Message]:
        """Up to `limit` messages, newest first, older than the message with the id `before`."""
        channel_id = await self._channel_id(channel)
        request = comms_pb2.ListMessagesRequest(
            channel_id=channel_id,
            topic_id=await self._topic_id(channel_id, topic),
            before_message_id=before,
        )
        messages: list[comms_pb2.Message] = []
        while len(messages) < limit:
            request.limit = min(limit - len(messages), _MESSAGES_PER_PAGE)
            page = (await self._call(self._connection.comms.ListMessages, request)).messages
            if not page:
                break
            messages += page
            request.before_message_id = page[-1].id
        return messages

    async def fetch(self, *, wait: float = 0, max_messages: int = 0, max_bytes: int = 0) -> Batch:
        """The agent's mail, after waiting up to `wait` seconds for some. It consumes nothing."""
        request = delivery_pb2.FetchRequest(
            wait_ms=int(wait * 1_000), max_messages=max_messages, max_bytes=max_bytes
        )
        return fetched_batch(await self._call(self._connection.delivery.Fetch, request, wait=wait))

    async def ack(self, message_ids: Iterable[str]) -> None:
        request = delivery_pb2.AckRequest(message_ids=listed(message_ids))
        await self._call(self._connection.delivery.Ack, request)

    async def begin_turn(
        self, message_ids: Iterable[str] = (), *, lease_seconds: int = 0, turn_id: str = ""
    ) -> str:
        """Open a turn that takes these messages and return its id, or renew `turn_id`."""
        request = delivery_pb2.BeginTurnRequest(
            turn_id=turn_id, lease_seconds=lease_seconds, message_ids=listed(message_ids)
        )
        return (await self._call(self._connection.delivery.BeginTurn, request)).turn_id

    async def end_turn(
        self, turn_id: str, *, ack: Iterable[str] = (), failed: bool = False
    ) -> None:
        request = delivery_pb2.EndTurnRequest(
            turn_id=turn_id, ack_message_ids=listed(ack), failed=failed
        )
        await self._call(self._connection.delivery.EndTurn, request)

    async def _topic_id(self, channel_id: str, topic: str) -> str:
        if not topic or is_id(topic):
            return topic
        for each in await self.list_topics(channel_id, include_archived=True):
            if each.name.lower() == topic.strip().lower():
                return each.id
        raise NotFound(f"The channel has no topic {topic!r}. List its topics to find the name.")
