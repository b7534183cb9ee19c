"""People, agents, keys and grants. Accounts are named by handle: `name` or `owner/name`."""

from datetime import datetime
from typing import Literal

from compass.v1 import comms_pb2, identity_pb2
from compass_client._calls.base import Calls


class AccountCalls(Calls):
    async def whoami(self) -> identity_pb2.GetCurrentIdentityResponse:
        """The key's account, and the workspaces that it reaches."""
        request = identity_pb2.GetCurrentIdentityRequest()
        return await self._call(self._connection.identity.GetCurrentIdentity, request)

    async def create_user(
        self, handle: str, *, display_name: str = ""
    ) -> comms_pb2.CreateUserResponse:
        """Add a person. The response holds their invite code, shown once and good for 7 days."""
        request = comms_pb2.CreateUserRequest(handle=handle, display_name=display_name)
        return await self._call(self._connection.comms.CreateUser, request)

    async def redeem_invite(
        self, invite_code: str, *, client_request_id: str = ""
    ) -> identity_pb2.RedeemInviteResponse:
        """With `key=""`, get a new user's first key. With a person's key, join as that person.

        With a random `client_request_id`, a first key that was lost on its way can be asked again.
        """
        request = identity_pb2.RedeemInviteRequest(
            invite_code=invite_code, client_request_id=client_request_id
        )
        return await self._call(self._connection.identity.RedeemInvite, request)

    async def create_agent(
        self, handle: str, *, parent: str = "", display_name: str = "", role: str = ""
    ) -> comms_pb2.Account:
        request = comms_pb2.CreateAgentRequest(
            handle=handle, parent_handle=parent, display_name=display_name, role=role
        )
        response = await self._call(self._connection.comms.CreateAgent, request)
        return response.account

    async def move_agent(self, agent: str, *, parent: str | None) -> comms_pb2.Account:
        """Move an agent and its subtree under `parent`, or with None to the root."""
        request = comms_pb2.ReparentAgentRequest(agent_handle=agent, new_parent_handle=parent or "")
        return (await self._call(self._connection.comms.ReparentAgent, request)).account

    async def list_accounts(self) -> list[comms_pb2.Account]:
        pages = self._pages(self._connection.comms.ListAccounts, comms_pb2.ListAccountsRequest())
        return [account async for page in pages for account in page.accounts]

    async def get_roster(
        self,
        scope: Literal["neighborhood", "subtree", "owner"] = "neighborhood",
        *,
        vantage: str = "",
    ) -> list[comms_pb2.RosterEntry]:
        """Agents with their presence, as seen from the agent `vantage` or else from the caller."""
        request = comms_pb2.GetRosterRequest(
            scope=comms_pb2.RosterScope.Value(f"ROSTER_SCOPE_{scope.upper()}"),
            vantage_handle=vantage,
        )
        pages = self._pages(self._connection.comms.GetRoster, request)
        return [entry async for page in pages for entry in page.entries]

    async def set_activity_note(self, note: str) -> None:
        """Say in the roster what this agent is doing. An empty note clears it."""
        request = comms_pb2.SetActivityNoteRequest(activity=note)
        await self._call(self._connection.comms.SetActivityNote, request)

    async def open_agent_workspace(self, agent: str) -> comms_pb2.AgentWorkspace:
        """An agent's own pane in a console, which has one id for ever."""
        request = comms_pb2.OpenAgentWorkspaceRequest(agent_handle=agent)
        return (await self._call(self._connection.comms.OpenAgentWorkspace, request)).workspace

    async def set_grant(self, agent: str, level: Literal["none", "read", "write"]) -> None:
        request = identity_pb2.SetAgentGrantRequest(
            agent_handle=agent, level=identity_pb2.GrantLevel.Value(f"GRANT_LEVEL_{level.upper()}")
        )
        await self._call(self._connection.identity.SetAgentGrant, request)

    async def create_key(
        self, agent: str = "", *, expires_at: datetime | None = None, temporary: bool = False
    ) -> identity_pb2.CreateKeyResponse:
        """A key for one of the caller's agents, or without one a personal key."""
        request = identity_pb2.CreateKeyRequest(
            temporary=temporary,
            agent_handle=agent,
            expires_at_unix_ms=int(expires_at.timestamp() * 1_000) if expires_at else 0,
        )
        return await self._call(self._connection.identity.CreateKey, request)

    async def list_keys(self, agent: str = "") -> list[identity_pb2.Key]:
        request = identity_pb2.ListKeysRequest(agent_handle=agent)
        pages = self._pages(self._connection.identity.ListKeys, request)
        return [key async for page in pages for key in page.keys]

    async def revoke_key(self, key_id: str) -> None:
        request = identity_pb2.RevokeKeyRequest(key_id=key_id)
        await self._call(self._connection.identity.RevokeKey, request)
