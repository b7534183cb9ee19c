"""Who is calling, and what an agent is granted."""

from compass.v1 import identity_pb2 as pb
from compass.v1.options_pb2 import PERMISSION_READ
from compass_api.edge.permissions import authorise
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.store.base import identities
from compass_core.store.identity import grants


class IdentityServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings
        self._authenticator = node.authenticator

    async def GetCurrentIdentity(
        self, request: pb.GetCurrentIdentityRequest, caller: Caller
    ) -> pb.GetCurrentIdentityResponse:
        identity = await self._run(caller.workspace_id, identities.describe, caller)
        # A key that reaches nothing, or has lost its default, must still learn where it stands.
        if identity.workspaces and caller.named_workspace:
            authorise(caller, "GetCurrentIdentity", PERMISSION_READ)
        identity.max_message_bytes = self._limits.max_message_bytes
        return identity

    async def SetAgentGrant(
        self, request: pb.SetAgentGrantRequest, caller: Caller
    ) -> pb.SetAgentGrantResponse:
        await self._run(caller.workspace_id, grants.set_agent_grant, caller, request, self._limits)
        if request.level != pb.GRANT_LEVEL_WRITE:
            self._authenticator.forget()
        return pb.SetAgentGrantResponse()
