"""The part of IdentityService that is about organizations, workspaces and their people."""

from compass.v1 import identity_pb2 as pb
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.rules.paging import Paging
from compass_core.store.identity import invites, organizations, workspace_members, workspaces


class MembershipServicer:
    def __init__(self, node: Node) -> None:
        self._run = node.database.run
        self._limits = node.settings
        self._authenticator = node.authenticator

    async def CreateWorkspace(
        self, request: pb.CreateWorkspaceRequest, caller: Caller
    ) -> pb.CreateWorkspaceResponse:
        return await self._run(None, workspaces.create_workspace, caller, request, self._limits)

    async def CreateInvite(
        self, request: pb.CreateInviteRequest, caller: Caller
    ) -> pb.CreateInviteResponse:
        code = await self._run(caller.workspace_id, invites.create_invite, caller)
        return pb.CreateInviteResponse(invite_code=code)

    async def ReissueInvite(
        self, request: pb.ReissueInviteRequest, caller: Caller
    ) -> pb.ReissueInviteResponse:
        code = await self._run(caller.workspace_id, invites.reissue_invite, caller, request.handle)
        return pb.ReissueInviteResponse(invite_code=code)

    async def ListInvites(
        self, request: pb.ListInvitesRequest, caller: Caller
    ) -> pb.ListInvitesResponse:
        paging = Paging("invites", request.page_size, request.page_token)
        page = await self._run(caller.workspace_id, invites.list_invites, paging)
        return pb.ListInvitesResponse(invites=page.items, next_page_token=page.next_token)

    async def RevokeInvite(
        self, request: pb.RevokeInviteRequest, caller: Caller
    ) -> pb.RevokeInviteResponse:
        await self._run(caller.workspace_id, invites.revoke_invite, caller, request.invite_id)
        return pb.RevokeInviteResponse()

    async def ListMembers(
        self, request: pb.ListMembersRequest, caller: Caller
    ) -> pb.ListMembersResponse:
        paging = Paging("people", request.page_size, request.page_token)
        page = await self._run(caller.workspace_id, workspace_members.list_members, paging)
        return pb.ListMembersResponse(members=page.items, next_page_token=page.next_token)

    async def SetMemberRole(
        self, request: pb.SetMemberRoleRequest, caller: Caller
    ) -> pb.SetMemberRoleResponse:
        await self._run(caller.workspace_id, workspace_members.set_role, caller, request)
        self._authenticator.forget()
        return pb.SetMemberRoleResponse()

    async def RemoveMember(
        self, request: pb.RemoveMemberRequest, caller: Caller
    ) -> pb.RemoveMemberResponse:
        await self._run(caller.workspace_id, workspace_members.remove, caller, request.handle)
        self._authenticator.forget()
        return pb.RemoveMemberResponse()

    async def LeaveWorkspace(
        self, request: pb.LeaveWorkspaceRequest, caller: Caller
    ) -> pb.LeaveWorkspaceResponse:
        await self._run(caller.workspace_id, workspace_members.remove, caller, caller.handle)
        self._authenticator.forget()
        return pb.LeaveWorkspaceResponse()

    async def ListOrganizations(
        self, request: pb.ListOrganizationsRequest, caller: Caller
    ) -> pb.ListOrganizationsResponse:
        paging = Paging("organizations", request.page_size, request.page_token)
        page = await self._run(None, organizations.list_mine, caller, paging)
        return pb.ListOrganizationsResponse(
            organizations=page.items, next_page_token=page.next_token
        )

    async def ListOrganizationMembers(
        self, request: pb.ListOrganizationMembersRequest, caller: Caller
    ) -> pb.ListOrganizationMembersResponse:
        paging = Paging("organization", request.page_size, request.page_token)
        page = await self._run(
            None, organizations.list_members, caller, request.organization, paging
        )
        return pb.ListOrganizationMembersResponse(
            members=page.items, next_page_token=page.next_token
        )

    async def SetOrganizationRole(
        self, request: pb.SetOrganizationRoleRequest, caller: Caller
    ) -> pb.SetOrganizationRoleResponse:
        await self._run(None, organizations.set_role, caller, request)
        self._authenticator.forget()
        return pb.SetOrganizationRoleResponse()

    async def RemoveOrganizationMember(
        self, request: pb.RemoveOrganizationMemberRequest, caller: Caller
    ) -> pb.RemoveOrganizationMemberResponse:
        await self._run(None, organizations.remove, caller, request)
        self._authenticator.forget()
        return pb.RemoveOrganizationMemberResponse()
