"""Channels, their members and their policy."""

from compass.v1 import comms_pb2 as pb
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.rules.paging import Paging
from compass_core.store.agents import conversion
from compass_core.store.channels import channel_members, channel_reads, channels, dms, member_pages


class ChannelServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings

    async def CreateChannel(
        self, request: pb.CreateChannelRequest, caller: Caller
    ) -> pb.CreateChannelResponse:
        channel = await self._run(
            caller.workspace_id, channels.create_channel, caller, request, self._limits
        )
        return pb.CreateChannelResponse(channel=channel)

    async def ListChannels(
        self, request: pb.ListChannelsRequest, caller: Caller
    ) -> pb.ListChannelsResponse:
        paging = Paging("channels", request.page_size, request.page_token)
        page = await self._run(
            caller.workspace_id,
            channel_reads.list_channels,
            caller,
            paging,
            retired_too=request.include_retired,
        )
        return pb.ListChannelsResponse(channels=page.items, next_page_token=page.next_token)

    async def GetChannel(
        self, request: pb.GetChannelRequest, caller: Caller
    ) -> pb.GetChannelResponse:
        channel = await self._run(caller.workspace_id, channel_reads.get_channel, caller, request)
        return pb.GetChannelResponse(channel=channel)

    async def ListChannelMembers(
        self, request: pb.ListChannelMembersRequest, caller: Caller
    ) -> pb.ListChannelMembersResponse:
        page = await self._run(caller.workspace_id, member_pages.list_members, caller, request)
        return pb.ListChannelMembersResponse(members=page.items, next_page_token=page.next_token)

    async def UpdateChannelMembers(
        self, request: pb.UpdateChannelMembersRequest, caller: Caller
    ) -> pb.UpdateChannelMembersResponse:
        channel = await self._run(
            caller.workspace_id, channel_members.update_members, caller, request, self._limits
        )
        return pb.UpdateChannelMembersResponse(channel=channel)

    async def ReparentChannel(
        self, request: pb.ReparentChannelRequest, caller: Caller
    ) -> pb.ReparentChannelResponse:
        channel = await self._run(caller.workspace_id, channels.reparent_channel, caller, request)
        return pb.ReparentChannelResponse(channel=channel)

    async def SetChannelPolicy(
        self, request: pb.SetChannelPolicyRequest, caller: Caller
    ) -> pb.SetChannelPolicyResponse:
        channel = await self._run(caller.workspace_id, channels.set_policy, caller, request)
        return pb.SetChannelPolicyResponse(channel=channel)

    async def ConvertChannel(
        self, request: pb.ConvertChannelRequest, caller: Caller
    ) -> pb.ConvertChannelResponse:
        channel = await self._run(caller.workspace_id, conversion.convert_channel, caller, request)
        return pb.ConvertChannelResponse(channel=channel)

    async def OpenDM(self, request: pb.OpenDMRequest, caller: Caller) -> pb.OpenDMResponse:
        return await self._run(caller.workspace_id, dms.open_dm, caller, request, self._limits)
