"""Channels, their members and their topics."""

from collections.abc import Iterable

from compass.v1 import comms_pb2
from compass_client._calls import Calls, is_id, listed

# A Channel, its id, or a name: `name`, `#name`, `@anchor/name` or `group/name`.
ChannelRef = comms_pb2.Channel | str

# Each channel can carry 10,000 account ids.
_CHANNELS_PER_PAGE = 100


class ChannelCalls(Calls):
    async def create_channel(
        self,
        name: str,
        *,
        anchor: str = "",
        tree: bool = False,
        members: Iterable[str] = (),
        group_id: str = "",
        owner: str | None = None,
        mandatory: bool = False,
    ) -> comms_pb2.Channel:
        """With `tree`, the anchor's subtree participates. With `owner`, nobody else may post."""
        request = comms_pb2.CreateChannelRequest(
            name=name.strip().removeprefix("#"),
            parent_agent_handle=anchor,
            member_handles=listed(members),
            group_id=group_id,
            post_policy=_post_policy(owner),
            owner_handle=owner or "",
            mandatory_subscription=mandatory,
        )
        if tree:
            request.membership_mode = comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE
        response = await self._call(self._connection.comms.CreateChannel, request, repeatable=False)
        return response.channel

    async def get_channel(self, channel: ChannelRef) -> comms_pb2.Channel:
        if isinstance(channel, str) and not is_id(channel):
            request = comms_pb2.GetChannelRequest(name=channel.strip().removeprefix("#"))
        else:
            request = comms_pb2.GetChannelRequest(channel_id=await self._channel_id(channel))
        return (await self._call(self._connection.comms.GetChannel, request)).channel

    async def list_channels(self) -> list[comms_pb2.Channel]:
        request = comms_pb2.ListChannelsRequest(page_size=_CHANNELS_PER_PAGE)
        pages = self._pages(self._connection.comms.ListChannels, request)
        return [channel async for page in pages for channel in page.channels]

    async def move_channel(self, channel: ChannelRef, *, anchor: str | None) -> comms_pb2.Channel:
        """Hang a channel on another agent, or with None at the root."""
        request = comms_pb2.ReparentChannelRequest(
            channel_id=await self._channel_id(channel), new_parent_agent_handle=anchor or ""
        )
        return (await self._call(self._connection.comms.ReparentChannel, request)).channel

    async def set_channel_policy(
        self, channel: ChannelRef, *, owner: str | None, mandatory: bool
    ) -> comms_pb2.Channel:
        """Replace the whole policy. With `owner`, nobody else may post."""
        request = comms_pb2.SetChannelPolicyRequest(
            channel_id=await self._channel_id(channel),
            post_policy=_post_policy(owner),
            owner_handle=owner or "",
            mandatory_subscription=mandatory,
        )
        return (await self._call(self._connection.comms.SetChannelPolicy, request)).channel

    async def update_members(
        self,
        channel: ChannelRef,
        *,
        add: Iterable[str] = (),
        remove: Iterable[str] = (),
        subscribe: Iterable[str] = (),
        unsubscribe: Iterable[str] = (),
    ) -> comms_pb2.Channel:
        """Make all the changes or none."""
        request = comms_pb2.UpdateChannelMembersRequest(
            channel_id=await self._channel_id(channel),
            add_member_handles=listed(add),
            remove_member_handles=listed(remove),
            subscribe_handles=listed(subscribe),
            unsubscribe_handles=listed(unsubscribe),
        )
        return (await self._call(self._connection.comms.UpdateChannelMembers, request)).channel

    async def list_members(self, channel: ChannelRef) -> list[comms_pb2.ChannelMember]:
        request = comms_pb2.ListChannelMembersRequest(channel_id=await self._channel_id(channel))
        pages = self._pages(self._connection.comms.ListChannelMembers, request)
        return [member async for page in pages for member in page.members]

    async def list_topics(
        self, channel: ChannelRef, *, include_archived: bool = False
    ) -> list[comms_pb2.Topic]:
        request = comms_pb2.ListTopicsRequest(
            channel_id=await self._channel_id(channel), include_archived=include_archived
        )
        pages = self._pages(self._connection.comms.ListTopics, request)
        return [topic async for page in pages for topic in page.topics]

    async def _channel_id(self, channel: ChannelRef) -> str:
        if not isinstance(channel, str):
            return channel.id
        # Never cached: after a move, the same name can mean another channel.
        return channel if is_id(channel) else (await self.get_channel(channel)).id


def _post_policy(owner: str | None) -> "comms_pb2.ChannelPostPolicy.ValueType":
    return comms_pb2.CHANNEL_POST_POLICY_OWNER_ONLY if owner else comms_pb2.CHANNEL_POST_POLICY_OPEN
