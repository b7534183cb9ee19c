"""Starting and ending workers, and the allowances that let an agent do so."""

from datetime import datetime
from typing import Literal

from compass.v1 import identity_pb2
from compass_client._calls.base import Calls


class SpawnCalls(Calls):
    async def spawn_agent(
        self,
        handle: str,
        *,
        display_name: str = "",
        role: str = "",
        level: Literal["read", "write"] = "write",
        expires_at: datetime | None = None,
    ) -> identity_pb2.SpawnAgentResponse:
        """A child of this agent, and its key, which is shown once and by default lasts a day."""
        request = identity_pb2.SpawnAgentRequest(
            handle=handle,
            display_name=display_name,
            role=role,
            level=identity_pb2.GrantLevel.Value(f"GRANT_LEVEL_{level.upper()}"),
            expires_at_unix_ms=int(expires_at.timestamp() * 1_000) if expires_at else 0,
        )
        return await self._call(self._connection.identity.SpawnAgent, request)

    async def retire_agent(self, agent: str) -> None:
        """End an agent in this workspace. Its reports and attached channels move to its parent."""
        request = identity_pb2.RetireAgentRequest(agent_handle=agent)
        await self._call(self._connection.identity.RetireAgent, request)

    async def set_spawn_allowance(self, agent: str, most: int) -> identity_pb2.SpawnAllowance:
        """As its owner, let an agent have `most` spawned descendants, once an admin approves."""
        request = identity_pb2.SetSpawnAllowanceRequest(agent_handle=agent, allowance=most)
        return (await self._call(self._connection.identity.SetSpawnAllowance, request)).allowance

    async def approve_spawn_allowance(self, agent: str, most: int) -> identity_pb2.SpawnAllowance:
        """As an admin, approve up to what the owner asked for. 0 withdraws the approval."""
        request = identity_pb2.ApproveSpawnAllowanceRequest(agent_handle=agent, allowance=most)
        response = await self._call(self._connection.identity.ApproveSpawnAllowance, request)
        return response.allowance

    async def list_spawn_allowances(self) -> list[identity_pb2.SpawnAllowance]:
        request = identity_pb2.ListSpawnAllowancesRequest()
        pages = self._pages(self._connection.identity.ListSpawnAllowances, request)
        return [allowance async for page in pages for allowance in page.allowances]
