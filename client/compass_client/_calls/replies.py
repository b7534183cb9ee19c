"""Answering a message, and where the answer goes."""

from compass import tracing
from compass.v1 import comms_pb2
from compass_client._calls.accounts import AccountCalls
from compass_client._calls.files import Files
from compass_client._calls.messages import MessageCalls, MessageRef
from compass_client._content import Content
from compass_client._errors import InvalidArgument, NotFound


class ReplyCalls(MessageCalls, AccountCalls):
    async def reply(
        self,
        message: MessageRef,
        content: Content = (),
        *,
        data: object = None,
        files: Files = (),
        streaming: bool = False,
        client_request_id: str = "",
    ) -> comms_pb2.Message:
        """Post in the topic of a message or, where the caller may not, in a DM with its author."""
        request = await self._unplaced_post(
            content, data, files, client_request_id=client_request_id
        )
        request.streaming = streaming
        return await self._post_beside(await self._message(message), request)

    async def finish(
        self, message: MessageRef, content: Content = (), *, data: object = None, files: Files = ()
    ) -> comms_pb2.Message:
        """Reply and ack the message, both or neither. A repeat returns the first answer."""
        request = await self._unplaced_post(content, data, files)
        request.finish = True
        return await self._post_beside(await self._message(message), request)

    async def _post_beside(
        self, message: comms_pb2.Message, request: comms_pb2.PostMessageRequest
    ) -> comms_pb2.Message:
        request.reply_to_message_id = message.id
        if trace := tracing.continuing(message):
            request.trace.CopyFrom(trace)
        request.channel_id, request.topic_id = message.channel_id, message.topic_id
        try:
            return await self._post(request)
        except NotFound:
            # Another worker has that job now, and it must not get two answers.
            if message.is_job or (dm := await self._dm_with(message.author_account_id)) is None:
                raise
        request.channel_id = dm.id
        request.ClearField("topic")
        return await self._post(request)

    async def _dm_with(self, account_id: str) -> comms_pb2.Channel | None:
        if (handle := await self._full_handle(account_id)) is None:
            return None
        try:
            return await self.open_dm(handle)
        except (NotFound, InvalidArgument):
            return None

    async def _full_handle(self, account_id: str) -> str | None:
        """A message's bare handle could be taken for a person, or for another owner's agent."""
        accounts = {account.id: account for account in await self.list_accounts()}
        if (account := accounts.get(account_id)) is None or account.HasField("system"):
            return None
        owner = accounts.get(account.agent.owner_user_id)
        return f"{owner.handle}/{account.handle}" if owner else account.handle
