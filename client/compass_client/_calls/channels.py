"""Channels, DMs and their members."""

from collections.abc import Iterable

from compass.names import without_sign
from compass.v1 import comms_pb2
from compass_client._calls.base import is_id, listed
from compass_client._calls.groups import GroupCalls, GroupRef

# A Channel, its id, a name (`name`, `#name`, `@anchor/name` or `group/name`), or `@agent` for that
# agent's home channel.
ChannelRef = comms_pb2.Channel | str

# Each channel can carry 10,000 account ids.
_CHANNELS_PER_PAGE = 100


class ChannelCalls(GroupCalls):
    async def create_channel(
        self,
        name: str,
        *,
        anchor: str = "",
        tree: bool = False,
        queue: bool = False,
        members: Iterable[str] = (),
        group: GroupRef = "",
        owner: str | None = None,
        mandatory: bool = False,
        exist_ok: bool = False,
        refuse_look_alike: bool = False,
    ) -> comms_pb2.Channel:
        """With `tree`, the anchor's subtree participates. With `owner`, nobody else may post.

        With `queue`, each post is a job for one subscribed agent.
        With `exist_ok`, a channel of that name in that place is returned as it stands.
        """
        request = comms_pb2.CreateChannelRequest(
            name=without_sign(name),
            parent_agent_handle=anchor,
            member_handles=listed(members),
            group_id=await self._group_id(group),
            post_policy=_post_policy(owner),
            owner_handle=owner or "",
            mandatory_subscription=mandatory,
            queue=queue,
            exist_ok=exist_ok,
            refuse_look_alike=refuse_look_alike,
        )
        if tree:
            request.membership_mode = comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE
        response = await self._call(self._connection.comms.CreateChannel, request)
        return response.channel

    async def get_channel(self, channel: ChannelRef) -> comms_pb2.Channel:
        if isinstance(channel, str) and not is_id(channel):
            request = comms_pb2.GetChannelRequest(name=without_sign(channel))
        else:
            request = comms_pb2.GetChannelRequest(channel_id=await self._channel_id(channel))
        return (await self._call(self._connection.comms.GetChannel, request)).channel

    async def list_channels(
        self, *, include_retired: bool = False, include_archived: bool = False
    ) -> list[comms_pb2.Channel]:
        request = comms_pb2.ListChannelsRequest(
            page_size=_CHANNELS_PER_PAGE,
            include_retired=include_retired,
            include_archived=include_archived,
        )
        pages = self._pages(self._connection.comms.ListChannels, request)
        return [channel async for page in pages for channel in page.channels]

    async def move_channel(self, channel: ChannelRef, *, anchor: str | None) -> comms_pb2.Channel:
        """Hang a channel on another agent, or with None at the root."""
        request = comms_pb2.ReparentChannelRequest(
            channel_id=await self._channel_id(channel), new_parent_agent_handle=anchor or ""
        )
        return (await self._call(self._connection.comms.ReparentChannel, request)).channel

    async def update_channel(
        self, channel: ChannelRef, *, name: str | None = None, archived: bool | None = None
    ) -> comms_pb2.Channel:
        """Rename a channel, archive it or bring it back. An archived one takes no new posts."""
        request = comms_pb2.UpdateChannelRequest(
            channel_id=await self._channel_id(channel),
            name=name and without_sign(name),
            archived=archived,
        )
        return (await self._call(self._connection.comms.UpdateChannel, request)).channel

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
        convert_to: str = "",
    ) -> comms_pb2.Channel:
        """Make all the changes or none. A DM that gains a third party needs `convert_to`."""
        request = comms_pb2.UpdateChannelMembersRequest(
            channel_id=await self._channel_id(channel),
            add_member_handles=listed(add),
            remove_member_handles=listed(remove),
            subscribe_handles=listed(subscribe),
            unsubscribe_handles=listed(unsubscribe),
            convert_channel_name=without_sign(convert_to),
        )
        return (await self._call(self._connection.comms.UpdateChannelMembers, request)).channel

    async def list_members(self, channel: ChannelRef) -> list[comms_pb2.ChannelMember]:
        request = comms_pb2.ListChannelMembersRequest(channel_id=await self._channel_id(channel))
        pages = self._pages(self._connection.comms.ListChannelMembers, request)
        return [member async for page in pages for member in page.members]

    async def convert_channel(
        self, channel: ChannelRef, *, shared_group: GroupRef = ""
    ) -> comms_pb2.Channel:
        """Make a tree channel's participants its members, for good; also move it to a group."""
        request = comms_pb2.ConvertChannelRequest(
            channel_id=await self._channel_id(channel),
            shared_group_id=await self._group_id(shared_group),
        )
        method = self._connection.comms.ConvertChannel
        return (await self._call(method, request)).channel

    async def open_dm(self, peer: str) -> comms_pb2.Channel:
        """The one DM between the caller and a person or an agent."""
        request = comms_pb2.OpenDMRequest(peer_handle=peer)
        return (await self._call(self._connection.comms.OpenDM, request)).channel

    async def _channel_id(self, channel: ChannelRef) -> str:
        if not isinstance(channel, str):
            if not hasattr(channel, "id"):
                raise TypeError(
                    f"Pass a channel, its name or its id, not {type(channel).__name__}."
                )
            return channel.id
        # Not remembered: after a move, the same name can mean another channel.
        return channel if is_id(channel) else (await self.get_channel(channel)).id


def _post_policy(owner: str | None) -> "comms_pb2.ChannelPostPolicy.ValueType":
    return comms_pb2.CHANNEL_POST_POLICY_OWNER_ONLY if owner else comms_pb2.CHANNEL_POST_POLICY_OPEN
