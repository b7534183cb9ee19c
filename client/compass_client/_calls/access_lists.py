"""Channels' access lists."""

from collections.abc import Iterable

from compass.names import without_sign
from compass.v1 import channel_access_pb2 as pb
from compass_client._calls.base import listed
from compass_client._calls.channels import ChannelCalls, ChannelRef


class AccessListCalls(ChannelCalls):
    async def get_channel_access(self, channel: ChannelRef) -> pb.ChannelAccess:
        request = pb.GetChannelAccessRequest(channel=await self._id_or_name(channel))
        return (await self._call(self._connection.channel_access.GetChannelAccess, request)).access

    async def set_channel_access(
        self,
        channel: ChannelRef,
        *,
        private: bool | None = None,
        deny: Iterable[str] = (),
        read: Iterable[str] = (),
        clear: Iterable[str] = (),
        subtree: bool = False,
    ) -> pb.ChannelAccess:
        """Make all the changes or none. With `subtree`, the new rules also bind those below."""
        request = pb.SetChannelAccessRequest(
            channel=await self._id_or_name(channel),
            private=private,
            deny_handles=listed(deny),
            read_handles=listed(read),
            clear_handles=listed(clear),
            subtree=subtree,
        )
        return (await self._call(self._connection.channel_access.SetChannelAccess, request)).access

    async def _id_or_name(self, channel: ChannelRef) -> str:
        """The server finds the name, since an admin may give one that they cannot look up."""
        return (
            without_sign(channel) if isinstance(channel, str) else await self._channel_id(channel)
        )
