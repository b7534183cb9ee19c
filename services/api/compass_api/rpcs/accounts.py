"""People, agents and the tree."""

from compass.v1 import comms_pb2 as pb
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.rules.paging import Paging
from compass_core.store.agents import agents, panes
from compass_core.store.base import accounts
from compass_core.store.identity import workspaces


class AccountServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings

    async def CreateUser(
        self, request: pb.CreateUserRequest, caller: Caller
    ) -> pb.CreateUserResponse:
        account, invite_code = await self._run(
            caller.workspace_id,
            workspaces.create_user,
            caller,
            request.handle,
            request.display_name,
            self._limits,
        )
        return pb.CreateUserResponse(account=account, invite_code=invite_code)

    async def CreateAgent(
        self, request: pb.CreateAgentRequest, caller: Caller
    ) -> pb.CreateAgentResponse:
        account = await self._run(
            caller.workspace_id, agents.create_agent, caller, request, self._limits
        )
        return pb.CreateAgentResponse(account=account)

    async def ListAccounts(
        self, request: pb.ListAccountsRequest, caller: Caller
    ) -> pb.ListAccountsResponse:
        paging = Paging("accounts", request.page_size, request.page_token)
        page = await self._run(caller.workspace_id, accounts.list_accounts, caller, paging)
        return pb.ListAccountsResponse(accounts=page.items, next_page_token=page.next_token)

    async def ReparentAgent(
        self, request: pb.ReparentAgentRequest, caller: Caller
    ) -> pb.ReparentAgentResponse:
        account = await self._run(
            caller.workspace_id, agents.reparent_agent, caller, request, self._limits
        )
        return pb.ReparentAgentResponse(account=account)

    async def OpenAgentWorkspace(
        self, request: pb.OpenAgentWorkspaceRequest, caller: Caller
    ) -> pb.OpenAgentWorkspaceResponse:
        pane = await self._run(caller.workspace_id, panes.open_pane, caller, request.agent_handle)
        return pb.OpenAgentWorkspaceResponse(workspace=pane)
