"""ApplyTeam."""

from compass.v1 import team_pb2 as pb
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.store.teams import applying


class TeamServicer:
    def __init__(self, node: Node, runtime: DeliveryRuntime) -> None:
        self._node = node
        self._runtime = runtime

    async def ApplyTeam(self, request: pb.ApplyTeamRequest, caller: Caller) -> pb.ApplyTeamResponse:
        response, agent_ids = await self._node.database.run(
            caller.workspace_id, applying.apply_team, caller, request, self._node.settings
        )
        if request.prune and response.changes:  # It may have retired agents.
            self._node.authenticator.forget()
        await self._runtime.announce(caller.workspace_id, agent_ids, here=True)
        return response
