"""Groups of channels."""

from compass.names import fold, group_paths
from compass.v1 import comms_pb2
from compass_client._calls.base import Calls, is_id
from compass_client._errors import FailedPrecondition, NotFound

# A ChannelGroup, its id, its name, or `parent/name`.
GroupRef = comms_pb2.ChannelGroup | str


class GroupCalls(Calls):
    async def create_group(
        self, name: str, *, parent: GroupRef = "", shared: bool = False
    ) -> comms_pb2.ChannelGroup:
        """With `shared`, the whole workspace sees its channels and may join them."""
        request = comms_pb2.CreateChannelGroupRequest(
            name=name, parent_group_id=await self._group_id(parent)
        )
        if shared:
            request.visibility = comms_pb2.CHANNEL_GROUP_VISIBILITY_SHARED
        method = self._connection.comms.CreateChannelGroup
        return (await self._call(method, request)).group

    async def list_groups(self) -> list[comms_pb2.ChannelGroup]:
        request = comms_pb2.ListChannelGroupsRequest()
        return list((await self._call(self._connection.comms.ListChannelGroups, request)).groups)

    async def _group_id(self, group: GroupRef) -> str:
        if not isinstance(group, str):
            return group.id
        if not group or is_id(group):
            return group
        paths = group_paths(await self.list_groups())
        typed = group.strip().strip("/")
        # The closest kind of match that there is: exact, a look-alike, or the end of a path.
        found = (
            [each for each, path in paths.items() if path == typed]
            or [each for each, path in paths.items() if fold(path) == fold(typed)]
            or [each for each, path in paths.items() if fold(path).endswith(f"/{fold(typed)}")]
        )
        if not found:
            raise NotFound(f"There is no group {group!r} that you can see. List the groups.")
        if len(found) > 1:
            candidates = ", ".join(f"{paths[each]} ({each})" for each in found)
            raise FailedPrecondition(f"{group!r} names several groups. Give one of: {candidates}.")
        return found[0]
