"""Who is around, and what they are doing."""

from compass.v1 import comms_pb2 as pb
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.errors import PermissionDenied
from compass_core.store.agents import roster
from compass_core.store.base import presence


class RosterServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run

    async def GetRoster(self, request: pb.GetRosterRequest, caller: Caller) -> pb.GetRosterResponse:
        page = await self._run(caller.workspace_id, roster.get_roster, caller, request)
        return pb.GetRosterResponse(entries=page.items, next_page_token=page.next_token)

    async def SetActivityNote(
        self, request: pb.SetActivityNoteRequest, caller: Caller
    ) -> pb.SetActivityNoteResponse:
        if not caller.is_agent:
            raise PermissionDenied("Only agents have an activity note. Use the agent's key.")
        await self._run(
            caller.workspace_id, presence.set_activity_note, caller.id, request.activity
        )
        return pb.SetActivityNoteResponse()
