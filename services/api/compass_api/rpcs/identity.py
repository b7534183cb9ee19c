"""IdentityService: who is calling, invites, keys and grants."""

from compass.v1 import identity_pb2 as pb
from compass_api.edge.permissions import Permission, authorise
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.errors import PermissionDenied
from compass_core.rules.paging import Paging
from compass_core.store.base import activity, identities, keys
from compass_core.store.identity import agent_registry, grants, service_keys, sign_in, workspaces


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
            authorise(caller, Permission.READ, "GetCurrentIdentity")
        return identity

    async def RedeemInvite(
        self, request: pb.RedeemInviteRequest, caller: Caller | None
    ) -> pb.RedeemInviteResponse:
        secret, slug = await self._run(None, workspaces.redeem_invite, caller, request.invite_code)
        return pb.RedeemInviteResponse(secret=secret, workspace_slug=slug)

    async def CreateKey(self, request: pb.CreateKeyRequest, caller: Caller) -> pb.CreateKeyResponse:
        key = await self._run(
            None, keys.create_key, caller, request.agent_handle, request.expires_at_unix_ms
        )
        return pb.CreateKeyResponse(key_id=key.id, secret=key.secret)

    async def ListKeys(self, request: pb.ListKeysRequest, caller: Caller) -> pb.ListKeysResponse:
        paging = Paging("keys", request.page_size, request.page_token)
        page = await self._run(None, keys.list_keys, caller, request.agent_handle, paging)
        return pb.ListKeysResponse(keys=page.items, next_page_token=page.next_token)

    async def RevokeKey(self, request: pb.RevokeKeyRequest, caller: Caller) -> pb.RevokeKeyResponse:
        await self._run(None, keys.revoke_key, caller, request.key_id)
        self._authenticator.forget()
        return pb.RevokeKeyResponse()

    async def CreateSignInCode(
        self, request: pb.CreateSignInCodeRequest, caller: Caller
    ) -> pb.CreateSignInCodeResponse:
        return await self._run(None, sign_in.create_code, caller)

    async def RedeemSignInCode(
        self, request: pb.RedeemSignInCodeRequest, caller: Caller | None
    ) -> pb.RedeemSignInCodeResponse:
        if caller is not None and not caller.is_person:
            raise PermissionDenied("Signing in is for people. Send no key with the code.")
        return await self._run(None, sign_in.redeem_code, request.code)

    async def SetAgentGrant(
        self, request: pb.SetAgentGrantRequest, caller: Caller
    ) -> pb.SetAgentGrantResponse:
        await self._run(caller.workspace_id, grants.set_agent_grant, caller, request, self._limits)
        if request.level != pb.GRANT_LEVEL_WRITE:
            self._authenticator.forget()
        return pb.SetAgentGrantResponse()

    async def ListActivity(
        self, request: pb.ListActivityRequest, caller: Caller
    ) -> pb.ListActivityResponse:
        page = await self._run(caller.workspace_id, activity.list_activity, caller, request)
        return pb.ListActivityResponse(entries=page.items, next_page_token=page.next_token)

    async def RegisterAgent(
        self, request: pb.RegisterAgentRequest, caller: Caller
    ) -> pb.RegisterAgentResponse:
        agent = await self._run(None, agent_registry.register_agent, caller, request, self._limits)
        return pb.RegisterAgentResponse(agent=agent)

    async def ListMyAgents(
        self, request: pb.ListMyAgentsRequest, caller: Caller
    ) -> pb.ListMyAgentsResponse:
        paging = Paging("my-agents", request.page_size, request.page_token)
        page = await self._run(None, agent_registry.list_my_agents, caller, paging)
        return pb.ListMyAgentsResponse(agents=page.items, next_page_token=page.next_token)

    async def ListWorkspaceAgents(
        self, request: pb.ListWorkspaceAgentsRequest, caller: Caller
    ) -> pb.ListWorkspaceAgentsResponse:
        paging = Paging("workspace-agents", request.page_size, request.page_token)
        page = await self._run(
            caller.workspace_id, agent_registry.list_workspace_agents, caller, paging
        )
        return pb.ListWorkspaceAgentsResponse(agents=page.items, next_page_token=page.next_token)

    async def SetAgentSuspended(
        self, request: pb.SetAgentSuspendedRequest, caller: Caller
    ) -> pb.SetAgentSuspendedResponse:
        await self._run(None, agent_registry.set_suspended, caller, request)
        self._authenticator.forget()
        return pb.SetAgentSuspendedResponse()

    async def CreateServiceKey(
        self, request: pb.CreateServiceKeyRequest, caller: Caller
    ) -> pb.CreateServiceKeyResponse:
        key = await self._run(
            caller.workspace_id, service_keys.create_key, caller, request, self._limits
        )
        return pb.CreateServiceKeyResponse(key_id=key.id, secret=key.secret)

    async def ListServiceKeys(
        self, request: pb.ListServiceKeysRequest, caller: Caller
    ) -> pb.ListServiceKeysResponse:
        paging = Paging("service-keys", request.page_size, request.page_token)
        page = await self._run(caller.workspace_id, service_keys.list_keys, paging)
        return pb.ListServiceKeysResponse(keys=page.items, next_page_token=page.next_token)

    async def RevokeServiceKey(
        self, request: pb.RevokeServiceKeyRequest, caller: Caller
    ) -> pb.RevokeServiceKeyResponse:
        await self._run(caller.workspace_id, service_keys.revoke_key, caller, request.key_id)
        self._authenticator.forget()
        return pb.RevokeServiceKeyResponse()
