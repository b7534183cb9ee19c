"""Groups of channels."""

from compass.v1 import comms_pb2 as pb
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.store.channels import groups


class GroupServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings

    async def CreateChannelGroup(
        self, request: pb.CreateChannelGroupRequest, caller: Caller
    ) -> pb.CreateChannelGroupResponse:
        group = await self._run(
            caller.workspace_id, groups.create_group, caller, request, self._limits
        )
        return pb.CreateChannelGroupResponse(group=group)

    async def ListChannelGroups(
        self, request: pb.ListChannelGroupsRequest, caller: Caller
    ) -> pb.ListChannelGroupsResponse:
        found = await self._run(caller.workspace_id, groups.list_groups, caller)
        return pb.ListChannelGroupsResponse(groups=found)
