"""Receipts, inboxes, pauses, parked messages and the fleet's health."""

from collections.abc import Iterable
from typing import Literal

from compass.v1 import oversight_pb2 as pb
from compass_client._calls.base import listed
from compass_client._calls.channels import ChannelCalls, ChannelRef
from compass_client._calls.messages import MessageRef, message_id

_MOST_STATUSES = 1_000


class OversightCalls(ChannelCalls):
    async def get_receipts(self, message: MessageRef) -> pb.GetReceiptsResponse:
        """Where a message stands with every recipient, and which mentions steered nobody."""
        request = pb.GetReceiptsRequest(message_id=message_id(message))
        pages = self._pages(self._connection.oversight.GetReceipts, request)
        whole = await anext(pages)
        request.message_id = whole.message_id  # A later post may begin with the same characters.
        async for page in pages:
            whole.receipts.extend(page.receipts)
        whole.next_page_token = ""
        return whole

    async def list_resolved_mentions(
        self, messages: Iterable[MessageRef]
    ) -> list[pb.ResolvedMentions]:
        """The names by which each of at most 1,000 messages steered agents."""
        request = pb.ListResolvedMentionsRequest(message_ids=map(message_id, messages))
        method = self._connection.oversight.ListResolvedMentions
        return list((await self._call(method, request)).messages)

    async def explain(self, message: MessageRef, agent: str) -> pb.Receipt:
        """Why an agent has or has not got a message, whether or not it is a recipient."""
        if not agent:
            raise ValueError("The agent's handle is empty. Use get_receipts for all recipients.")
        request = pb.GetReceiptsRequest(message_id=message_id(message), agent_handle=agent)
        return (await self._call(self._connection.oversight.GetReceipts, request)).receipts[0]

    async def list_agent_statuses(self, account_ids: Iterable[str]) -> list[pb.AgentStatus]:
        """How these agents are doing. One that you may not see is left out."""
        ids, statuses = listed(account_ids), []
        for start in range(0, len(ids), _MOST_STATUSES):
            statuses += await self._statuses(ids[start : start + _MOST_STATUSES])
        return statuses

    async def list_hindered_agents(self) -> list[pb.AgentStatus]:
        """Those whose status is not their presence, such as the paused and the failing."""
        return await self._statuses([])

    async def _statuses(self, account_ids: list[str]) -> list[pb.AgentStatus]:
        request = pb.ListAgentStatusesRequest(agent_account_ids=account_ids)
        pages = self._pages(self._connection.oversight.ListAgentStatuses, request)
        return [status async for page in pages for status in page.statuses]

    async def get_queue(self, channel: ChannelRef) -> pb.GetQueueResponse:
        """How many jobs a queue holds, and since when."""
        request = pb.GetQueueRequest(channel_id=await self._channel_id(channel))
        return await self._call(self._connection.oversight.GetQueue, request)

    async def peek_inbox(self, agent: str = "", *, max_messages: int = 0) -> pb.PeekInboxResponse:
        """What one of your agents, or else this one, is owed. It changes nothing."""
        request = pb.PeekInboxRequest(agent_handle=agent, max_messages=max_messages)
        return await self._call(self._connection.oversight.PeekInbox, request)

    async def set_agent_paused(self, agent: str, paused: bool, *, subtree: bool = False) -> int:
        """Hold or release an agent's mail and posts. Returns how many agents that changed."""
        request = pb.SetAgentPausedRequest(agent_handle=agent, paused=paused, subtree=subtree)
        return (await self._call(self._connection.oversight.SetAgentPaused, request)).changed

    async def cancel_turn(self, agent: str, *, drop: bool = False) -> pb.CancelTurnResponse:
        """End an agent's running turn. Its messages are parked, or with `drop` discarded."""
        request = pb.CancelTurnRequest(agent_handle=agent, drop=drop)
        return await self._call(self._connection.oversight.CancelTurn, request)

    async def stop_agents(self, agent: str) -> pb.StopAgentsResponse:
        """Pause an agent's subtree and cancel its turns. All their mail stays owed."""
        request = pb.StopAgentsRequest(agent_handle=agent)
        return await self._call(self._connection.oversight.StopAgents, request)

    async def stop_all(self) -> pb.StopAgentsResponse:
        """The same for all your agents or, for an admin, the workspace's."""
        return await self._call(
            self._connection.oversight.StopAgents, pb.StopAgentsRequest(all=True)
        )

    async def resume_all(self) -> int:
        """Resume each of those that is paused, unless by an operator. Returns how many."""
        request = pb.SetAgentPausedRequest(all=True)
        return (await self._call(self._connection.oversight.SetAgentPaused, request)).changed

    async def redact(self, message: MessageRef) -> pb.RedactMessageResponse:
        """Remove a message's text, data and files for good, and learn who had been handed it."""
        request = pb.RedactMessageRequest(message_id=message_id(message))
        return await self._call(self._connection.oversight.RedactMessage, request)

    async def set_attention(self, agent: str, attention: Literal["all", "mentions"]) -> None:
        """With "mentions", only steers, requests, jobs and DMs start its turns."""
        if attention not in ("all", "mentions"):
            raise ValueError('An agent\'s attention is "all" or "mentions".')
        request = pb.SetAttentionRequest(agent_handle=agent, mentions_only=attention == "mentions")
        await self._call(self._connection.oversight.SetAttention, request)

    async def set_hop_budget(self, agent: str, hops: int | None) -> None:
        """Bound the agent-to-agent hops behind the posts of its subtree. None clears the bound."""
        if hops is not None and hops < 1:
            raise ValueError("A hop budget is at least 1. Pass None to clear it.")
        request = pb.SetHopBudgetRequest(agent_handle=agent, hops=hops or 0)
        await self._call(self._connection.oversight.SetHopBudget, request)

    async def list_paused_posts(self, *, limit: int | None = None) -> list[pb.PausedPost]:
        """The undelivered posts of your agents or, for an admin, of all agents, oldest first."""
        request = pb.ListPausedPostsRequest()
        posts: list[pb.PausedPost] = []
        async for page in self._pages(self._connection.oversight.ListPausedPosts, request):
            posts += page.posts
            if limit is not None and len(posts) >= limit:
                break
        return posts[:limit]

    async def resume_posts(self, message_ids: Iterable[str]) -> None:
        """Deliver the posts of a loop or a storm, all or none, with a fresh count."""
        request = pb.ResumePostsRequest(message_ids=listed(message_ids))
        await self._call(self._connection.oversight.ResumePosts, request)

    async def drop_posts(self, message_ids: Iterable[str]) -> None:
        """Give up on delivering the posts of a loop or a storm, all or none."""
        request = pb.DropPostsRequest(message_ids=listed(message_ids))
        await self._call(self._connection.oversight.DropPosts, request)

    async def list_parked(
        self, agent: str = "", *, limit: int | None = None
    ) -> list[pb.ParkedMessage]:
        """What is parked for one of your agents, or for all of them."""
        request = pb.ListParkedRequest(agent_handle=agent)
        messages: list[pb.ParkedMessage] = []
        async for page in self._pages(self._connection.oversight.ListParked, request):
            messages += page.messages
            if limit is not None and len(messages) >= limit:
                break
        return messages[:limit]

    async def retry_parked(self, agent: str, message_ids: Iterable[str]) -> None:
        """Offer parked messages again, all or none, with fresh attempts."""
        request = pb.RetryParkedRequest(agent_handle=agent, message_ids=listed(message_ids))
        await self._call(self._connection.oversight.RetryParked, request)

    async def discard_parked(self, agent: str, message_ids: Iterable[str]) -> None:
        """Give up on parked messages, all or none, for that agent alone."""
        request = pb.DiscardParkedRequest(agent_handle=agent, message_ids=listed(message_ids))
        await self._call(self._connection.oversight.DiscardParked, request)

    async def get_fleet_health(self, *, minutes: int = 60) -> pb.GetFleetHealthResponse:
        """Latency over the last `minutes`, and what waits for your agents or, for an admin, all."""
        request = pb.GetFleetHealthRequest(minutes=minutes)
        return await self._call(self._connection.oversight.GetFleetHealth, request)
