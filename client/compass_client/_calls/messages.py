"""Posting, editing, answering, pinning, history and search."""

import os
import time
from contextlib import suppress

from compass import tracing
from compass.names import without_sign
from compass.v1 import comms_pb2, schedule_pb2
from compass_client._calls import running_turns
from compass_client._calls.base import is_id
from compass_client._calls.channels import ChannelRef
from compass_client._calls.files import FileCalls, Files
from compass_client._calls.topics import TopicCalls
from compass_client._content import Answer, Content, answers_to, blocks_of, data_blocks
from compass_client._errors import InvalidArgument, NotFound
from compass_client._times import Moment, Span, moment_ms, since_ms, span_ms

# A Message or its id.
MessageRef = comms_pb2.Message | str

_MESSAGES_PER_PAGE = 200


class MessageCalls(TopicCalls, FileCalls):
    async def post(
        self,
        channel: ChannelRef,
        content: Content = (),
        *,
        data: object = None,
        files: Files = (),
        topic: str = "",
        create_topic: bool = False,
        streaming: bool = False,
        client_request_id: str = "",
        reply_to: MessageRef = "",
        finish: bool = False,
        delay: Span | None = None,
        at: Moment | None = None,
        expires_in: Span | None = None,
    ) -> comms_pb2.Message:
        """Post once, however often the call has to be retried.

        Pass your own `client_request_id` to extend that promise across restarts of your process.
        A `streaming` post is readable at once, and delivered on `update_message(final=True)`.
        The result's `unresolved_mentions` are those that will steer nobody.
        A reply in its message's channel goes to that topic. With `finish` it is as `finish` says.
        With `delay` or `at` it waits, and the result is the message as it will be.
        """
        later = when(delay, at)
        request = await self._unplaced_post(content, data, files, expires_in, client_request_id)
        request.streaming, request.finish = streaming, finish
        if reply_to:
            answered = await self._message(reply_to)
            request.reply_to_message_id = answered.id
            if (channel := await self._channel_id(channel)) == answered.channel_id:
                topic = topic or answered.topic_id
            elif finish and answered.is_request:
                raise InvalidArgument(
                    f"A request is answered where it was made. Post in {answered.channel_id}."
                )
        set_topic(request, topic, create_topic)
        if later:
            request.channel_id = await self._channel_id(channel)
            return (await self._schedule(later, request)).message
        if not isinstance(channel, str) or is_id(channel):
            request.channel_id = await self._channel_id(channel)
            return await self._post(request)
        known, name = self._connection.channel_ids, without_sign(channel)
        if channel_id := known.get(self._credentials, name):
            request.channel_id, request.if_channel_name = channel_id, name
            with suppress(NotFound):
                return await self._post(request)
        known.forget(self._credentials, name)
        found = await self.get_channel(channel)
        # A path or a look-alike could come to mean another channel unnoticed.
        if found.name == name and "/" not in name:
            known.keep(self._credentials, name, found.id)
        request.channel_id, request.if_channel_name = found.id, ""
        return await self._post(request)

    async def _unplaced_post(
        self,
        content: Content,
        data: object,
        files: Files,
        expires_in: Span | None = None,
        client_request_id: str = "",
    ) -> comms_pb2.PostMessageRequest:
        request = comms_pb2.PostMessageRequest(
            blocks=blocks_of(content) + data_blocks(data),
            client_request_id=client_request_id or new_request_id(),
            trace=tracing.current(),
        )
        if expires_in is not None:
            request.expires_in_ms = span_ms(expires_in, "expires_in") or 1  # 0 would be never.
        if files != ():
            request.blocks.extend(await self._upload_all(files))
        return request

    async def _post(self, request: comms_pb2.PostMessageRequest) -> comms_pb2.Message:
        posts, credentials = self._connection.posts, self._credentials
        request.in_quick_turn = request.finish and running_turns.is_quick_turn_on(
            credentials.key, request.reply_to_message_id
        )
        response = await self._insist(
            lambda _: posts.post(credentials, request), request, in_quick_turn=request.in_quick_turn
        )
        return response.message

    async def _schedule(
        self, request: schedule_pb2.SchedulePostRequest, post: comms_pb2.PostMessageRequest
    ) -> schedule_pb2.ScheduledPost:
        request.post.CopyFrom(post)
        request.client_request_id = post.client_request_id
        return (await self._call(self._connection.schedules.SchedulePost, request)).scheduled

    async def update_message(
        self, message: MessageRef, content: Content, *, final: bool = False
    ) -> comms_pb2.Message:
        """Replace the content of one's own message. An agent may only while it is streaming."""
        request = comms_pb2.UpdateMessageRequest(
            message_id=message_id(message), blocks=blocks_of(content), final=final
        )
        method = self._connection.comms.UpdateMessage
        return (await self._call(method, request)).message

    async def answer(self, ask: comms_pb2.Ask, *answers: Answer) -> None:
        """Give one answer for each question: an option's label or id, free text, a list or None."""
        request = comms_pb2.RespondToAskRequest(ask_id=ask.ask_id, answers=answers_to(ask, answers))
        await self._call(self._connection.comms.RespondToAsk, request)

    async def list_asks(self, channel: ChannelRef = "") -> list[comms_pb2.Message]:
        """The messages that hold an open ask which the caller may answer, oldest first."""
        request = comms_pb2.ListAsksRequest(
            channel_id=await self._channel_id(channel) if channel else ""
        )
        pages = self._pages(self._connection.comms.ListAsks, request)
        return [message async for page in pages for message in page.messages]

    async def get_message(self, message: MessageRef) -> comms_pb2.Message:
        """The message as it stands now."""
        request = comms_pb2.GetMessageRequest(message_id=message_id(message))
        return (await self._call(self._connection.comms.GetMessage, request)).message

    async def _message(self, message: MessageRef) -> comms_pb2.Message:
        if isinstance(message, comms_pb2.Message):
            return message
        return await self.get_message(message)

    async def list_messages(
        self,
        channel: ChannelRef,
        *,
        limit: int = 50,
        topic: str = "",
        before: str = "",
        after: str = "",
        since: Span | Moment | None = None,
        snapshot_seq: int = 0,
    ) -> list[comms_pb2.Message]:
        """Up to `limit` messages, newest first, next `before` or `after` a message's id."""
        channel_id = await self._channel_id(channel)
        request = comms_pb2.ListMessagesRequest(
            channel_id=channel_id,
            topic_id=await self._topic_id(channel_id, topic),
            before_message_id=before,
            after_message_id=after,
            since_unix_ms=since_ms(since),
            snapshot_seq=snapshot_seq,
        )
        messages: list[comms_pb2.Message] = []
        while len(messages) < limit:
            request.limit = min(limit - len(messages), _MESSAGES_PER_PAGE)
            page = (await self._call(self._connection.comms.ListMessages, request)).messages
            if not page:
                break
            if after:
                messages[:0], request.after_message_id = page, page[0].id
            else:
                messages += page
                request.before_message_id = page[-1].id
        return messages

    async def search(
        self, query: str, *, channel: ChannelRef = "", limit: int = 50, snapshot_seq: int = 0
    ) -> list[comms_pb2.Message]:
        """The best matches, at most 200. A query has words, "phrases", OR and -word."""
        request = comms_pb2.SearchMessagesRequest(
            query=query, limit=limit, snapshot_seq=snapshot_seq
        )
        if channel:
            request.channel_id = await self._channel_id(channel)
        return list((await self._call(self._connection.comms.SearchMessages, request)).messages)

    async def pin(
        self, channel: ChannelRef, message: MessageRef, *, replace: MessageRef = ""
    ) -> comms_pb2.Channel:
        pin = comms_pb2.PinMessage(
            message_id=message_id(message), replace_message_id=message_id(replace)
        )
        request = comms_pb2.UpdatePinnedBoardRequest(
            channel_id=await self._channel_id(channel), pin=pin
        )
        method = self._connection.comms.UpdatePinnedBoard
        return (await self._call(method, request)).channel

    async def unpin(self, channel: ChannelRef, message: MessageRef) -> comms_pb2.Channel:
        request = comms_pb2.UpdatePinnedBoardRequest(
            channel_id=await self._channel_id(channel), unpin_message_id=message_id(message)
        )
        return (await self._call(self._connection.comms.UpdatePinnedBoard, request)).channel

    async def list_pins(self, channel: ChannelRef) -> list[comms_pb2.Message]:
        """The pinned messages in order."""
        entries = (await self.get_channel(channel)).pinned_entries
        in_order = sorted(entries, key=lambda entry: entry.position)
        return [await self.get_message(entry.message_id) for entry in in_order]


def when(delay: Span | None, at: Moment | None) -> schedule_pb2.SchedulePostRequest | None:
    if at is None:
        return (
            None
            if delay is None
            else schedule_pb2.SchedulePostRequest(delay_ms=span_ms(delay, "delay"))
        )
    if delay is not None:
        raise InvalidArgument("A post has a delay or a time, and this has both. Choose one.")
    return schedule_pb2.SchedulePostRequest(at_unix_ms=moment_ms(at, "at"))


def set_topic(request: comms_pb2.PostMessageRequest, topic: str, create: bool) -> None:
    request.create_topic = create
    if is_id(topic):
        request.topic_id = topic
    elif topic:
        request.topic_name = topic


def new_request_id() -> str:
    """It leads with the time, so that an author's ids stay at one end of their index."""
    return f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}"


def message_id(message: MessageRef) -> str:
    return message.strip() if isinstance(message, str) else message.id
