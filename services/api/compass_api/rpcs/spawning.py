"""IdentityService: spawning and retiring agents."""

from compass.v1 import identity_pb2 as pb
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.rules.paging import Paging
from compass_core.store.agents import allowances, retiring, spawning


class SpawningServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings
        self._authenticator = node.authenticator

    async def SetSpawnAllowance(
        self, request: pb.SetSpawnAllowanceRequest, caller: Caller
    ) -> pb.SetSpawnAllowanceResponse:
        allowance = await self._run(
            caller.workspace_id, allowances.set_allowance, caller, request, self._limits
        )
        return pb.SetSpawnAllowanceResponse(allowance=allowance)

    async def ApproveSpawnAllowance(
        self, request: pb.ApproveSpawnAllowanceRequest, caller: Caller
    ) -> pb.ApproveSpawnAllowanceResponse:
        allowance = await self._run(
            caller.workspace_id, allowances.approve_allowance, caller, request
        )
        return pb.ApproveSpawnAllowanceResponse(allowance=allowance)

    async def ListSpawnAllowances(
        self, request: pb.ListSpawnAllowancesRequest, caller: Caller
    ) -> pb.ListSpawnAllowancesResponse:
        paging = Paging("allowances", request.page_size, request.page_token)
        page = await self._run(caller.workspace_id, allowances.list_allowances, caller, paging)
        return pb.ListSpawnAllowancesResponse(
            allowances=page.items, next_page_token=page.next_token
        )

    async def SpawnAgent(
        self, request: pb.SpawnAgentRequest, caller: Caller
    ) -> pb.SpawnAgentResponse:
        return await self._run(
            caller.workspace_id, spawning.spawn_agent, caller, request, self._limits
        )

    async def RetireAgent(
        self, request: pb.RetireAgentRequest, caller: Caller
    ) -> pb.RetireAgentResponse:
        await self._run(
            caller.workspace_id, retiring.retire_agent, caller, request.agent_handle, self._limits
        )
        self._authenticator.forget()
        return pb.RetireAgentResponse()
