"""Organizations, workspaces, members, registered agents, service keys and activity."""

import copy
from datetime import datetime
from typing import Literal

from compass.v1 import identity_pb2 as pb
from compass_client._calls.base import Calls
from compass_client._settings import make_credentials

Role = Literal["member", "admin", "owner"]


def _role(role: Role) -> pb.MemberRole.ValueType:
    return pb.MemberRole.Value(f"MEMBER_ROLE_{role.upper()}")


class IdentityCalls(Calls):
    async def create_workspace(
        self, slug: str, *, organization: str = "", new_organization: bool = False
    ) -> pb.CreateWorkspaceResponse:
        """By default in the organization of the current workspace."""
        request = pb.CreateWorkspaceRequest(
            slug=slug, organization=organization, new_organization=new_organization
        )
        return await self._call(self._connection.identity.CreateWorkspace, request)

    async def create_invite(self) -> str:
        """A code with which a person who has a key already joins this workspace."""
        request = pb.CreateInviteRequest()
        response = await self._call(self._connection.identity.CreateInvite, request)
        return response.invite_code

    async def reissue_invite(self, handle: str) -> str:
        """A new code for a member who has not redeemed theirs, which stops working."""
        request = pb.ReissueInviteRequest(handle=handle)
        response = await self._call(self._connection.identity.ReissueInvite, request)
        return response.invite_code

    async def list_invites(self) -> list[pb.Invite]:
        """Those that can still be redeemed, without their codes."""
        pages = self._pages(self._connection.identity.ListInvites, pb.ListInvitesRequest())
        return [each async for page in pages for each in page.invites]

    async def revoke_invite(self, invite_id: str) -> None:
        """Also removes the member that `create_user` made for it."""
        request = pb.RevokeInviteRequest(invite_id=invite_id)
        await self._call(self._connection.identity.RevokeInvite, request)

    async def list_workspace_members(self) -> list[pb.Member]:
        """The people of this workspace."""
        pages = self._pages(self._connection.identity.ListMembers, pb.ListMembersRequest())
        return [each async for page in pages for each in page.members]

    async def set_member_role(self, handle: str, role: Role) -> None:
        request = pb.SetMemberRoleRequest(handle=handle, role=_role(role))
        await self._call(self._connection.identity.SetMemberRole, request)

    async def remove_member(self, handle: str) -> None:
        """Also revokes their agents' grants here."""
        request = pb.RemoveMemberRequest(handle=handle)
        await self._call(self._connection.identity.RemoveMember, request)

    async def leave_workspace(self, slug: str) -> None:
        """The workspace is named, so that nobody leaves their default one by mistake."""
        there = copy.copy(self)
        there._credentials = make_credentials(self._credentials.key, slug)
        request = pb.LeaveWorkspaceRequest()
        await there._call(self._connection.identity.LeaveWorkspace, request)

    async def list_organizations(self) -> list[pb.Organization]:
        """Those that the caller belongs to."""
        pages = self._pages(
            self._connection.identity.ListOrganizations, pb.ListOrganizationsRequest()
        )
        return [each async for page in pages for each in page.organizations]

    async def list_organization_members(self, organization: str) -> list[pb.Member]:
        """Its people, with their roles in it."""
        pages = self._pages(
            self._connection.identity.ListOrganizationMembers,
            pb.ListOrganizationMembersRequest(organization=organization),
        )
        return [each async for page in pages for each in page.members]

    async def set_organization_role(self, organization: str, handle: str, role: Role) -> None:
        request = pb.SetOrganizationRoleRequest(
            organization=organization, handle=handle, role=_role(role)
        )
        await self._call(self._connection.identity.SetOrganizationRole, request)

    async def remove_organization_member(self, organization: str, handle: str) -> None:
        """From all its workspaces too. Name yourself to leave."""
        request = pb.RemoveOrganizationMemberRequest(organization=organization, handle=handle)
        await self._call(self._connection.identity.RemoveOrganizationMember, request)

    async def register_agent(self, handle: str, *, display_name: str = "") -> pb.RegisteredAgent:
        """An agent that is in no workspace until an admin grants it one."""
        request = pb.RegisterAgentRequest(handle=handle, display_name=display_name)
        response = await self._call(self._connection.identity.RegisterAgent, request)
        return response.agent

    async def list_my_agents(self) -> list[pb.RegisteredAgent]:
        """The caller's agents, with their grants in every workspace."""
        pages = self._pages(self._connection.identity.ListMyAgents, pb.ListMyAgentsRequest())
        return [each async for page in pages for each in page.agents]

    async def list_workspace_agents(self) -> list[pb.RegisteredAgent]:
        """Agents with their grant here: every member's for an admin, else the caller's own."""
        pages = self._pages(
            self._connection.identity.ListWorkspaceAgents, pb.ListWorkspaceAgentsRequest()
        )
        return [each async for page in pages for each in page.agents]

    async def set_agent_suspended(self, agent: str, suspended: bool) -> None:
        request = pb.SetAgentSuspendedRequest(agent_handle=agent, suspended=suspended)
        await self._call(self._connection.identity.SetAgentSuspended, request)

    async def create_service_key(
        self, name: str, *, expires_at: datetime | None = None
    ) -> pb.CreateServiceKeyResponse:
        """A key for automation in this workspace, which acts as `<name>.service`."""
        request = pb.CreateServiceKeyRequest(
            name=name, expires_at_unix_ms=int(expires_at.timestamp() * 1_000) if expires_at else 0
        )
        return await self._call(self._connection.identity.CreateServiceKey, request)

    async def list_service_keys(self) -> list[pb.Key]:
        """Those of this workspace, without their secrets."""
        pages = self._pages(self._connection.identity.ListServiceKeys, pb.ListServiceKeysRequest())
        return [each async for page in pages for each in page.keys]

    async def revoke_service_key(self, key_id: str) -> None:
        request = pb.RevokeServiceKeyRequest(key_id=key_id)
        await self._call(self._connection.identity.RevokeServiceKey, request)

    async def create_sign_in_code(self) -> str:
        """A code that signs this person in to the console, once and within ten minutes."""
        request = pb.CreateSignInCodeRequest()
        return (await self._call(self._connection.identity.CreateSignInCode, request)).code

    async def redeem_sign_in_code(self, code: str) -> pb.RedeemSignInCodeResponse:
        """Spend a code on a session key. It needs no key."""
        request = pb.RedeemSignInCodeRequest(code=code)
        return await self._call(self._connection.identity.RedeemSignInCode, request)

    async def list_activity(self, agent: str = "", *, limit: int = 100) -> list[pb.Activity]:
        """The latest changes that agents attempted here, newest first."""
        request = pb.ListActivityRequest(agent_handle=agent, page_size=min(limit, 1_000))
        entries: list[pb.Activity] = []
        async for page in self._pages(self._connection.identity.ListActivity, request):
            entries += page.entries
            if len(entries) >= limit:
                break
        return entries[:limit]

    async def list_activity_page(
        self, agent: str = "", *, page_size: int = 100, page_token: str = ""
    ) -> pb.ListActivityResponse:
        """One page of the same. Its `next_page_token` leads to older entries."""
        request = pb.ListActivityRequest(
            agent_handle=agent, page_size=page_size, page_token=page_token
        )
        return await self._call(self._connection.identity.ListActivity, request)
