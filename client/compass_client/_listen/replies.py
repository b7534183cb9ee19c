"""Where a reply goes."""

from compass.v1 import comms_pb2
from compass_client._client import Client
from compass_client._content import Content, blocks_of
from compass_client._errors import InvalidArgument, NotFound


async def reply(
    client: Client, message: comms_pb2.Message, content: Content, streaming: bool, request_id: str
) -> comms_pb2.Message:
    blocks = blocks_of(content)

    async def post_in(channel_id: str, topic_id: str = "") -> comms_pb2.Message:
        return await client.post(
            channel_id, blocks, topic=topic_id, streaming=streaming, client_request_id=request_id
        )

    try:
        try:
            return await post_in(message.channel_id, message.topic_id)
        except (NotFound, InvalidArgument):
            if (merged_into := await _topic_after_a_merge(client, message)) is None:
                raise
            return await post_in(message.channel_id, merged_into)
    except NotFound:
        if (dm := await _dm_with(client, message.author_account_id)) is None:
            raise
    return await post_in(dm.id)


async def _topic_after_a_merge(client: Client, message: comms_pb2.Message) -> str | None:
    topic_id = (await client.get_message(message)).topic_id
    return None if topic_id == message.topic_id else topic_id


async def _dm_with(client: Client, account_id: str) -> comms_pb2.Channel | None:
    if (handle := await _full_handle(client, account_id)) is None:
        return None
    try:
        return await client.open_dm(handle)
    except (NotFound, InvalidArgument):
        return None


async def _full_handle(client: Client, account_id: str) -> str | None:
    """A message's bare handle could be taken for a person, or for another owner's agent."""
    accounts = {account.id: account for account in await client.list_accounts()}
    if (account := accounts.get(account_id)) is None or account.HasField("system"):
        return None
    owner = accounts.get(account.agent.owner_user_id)
    return f"{owner.handle}/{account.handle}" if owner else account.handle
