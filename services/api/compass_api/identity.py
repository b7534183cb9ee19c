"""IdentityService: who is calling, invites, keys and grants."""

from compass.v1 import identity_pb2 as pb
from compass_api.node import Node
from compass_api.permissions import Permission, authorise
from compass_core.caller import Caller
from compass_core.paging import Paging
from compass_core.store import activity, grants, identities, keys, workspaces


class IdentityServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings
        self._authenticator = node.authenticator

    async def GetCurrentIdentity(
        self, request: pb.GetCurrentIdentityRequest, caller: Caller
    ) -> pb.GetCurrentIdentityResponse:
        account, reachable = await self._run(caller.workspace_id, identities.describe, caller)
        if reachable:
            # It has somewhere to go, so if it entered no workspace, it named one out of reach.
            authorise(caller, Permission.READ, "GetCurrentIdentity")
        return pb.GetCurrentIdentityResponse(account=account, workspaces=reachable)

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
