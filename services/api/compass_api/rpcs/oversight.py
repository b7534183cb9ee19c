"""What people do to direct agents, where nodes must be told or more than the store is asked."""

from collections.abc import Sequence

from compass.v1 import oversight_pb2 as pb
from compass.v1.budgets_pb2 import SetLimitsRequest, SetLimitsResponse
from compass.v1.channel_access_pb2 import SetChannelAccessRequest, SetChannelAccessResponse
from compass_api.delivery import requests
from compass_api.delivery.deliveries import deliveries_of, remaining_after
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.node import Node
from compass_api.rpcs.backlogs import Backlogs
from compass_core.caller import Caller, Level
from compass_core.rules.message_ids import named_messages
from compass_core.store.budgets import limits
from compass_core.store.oversight import (
    access_lists,
    attention,
    fleet_health,
    parking,
    pauses,
    peek,
    redaction,
    stopping,
)


class OversightServicer:
    def __init__(self, node: Node, runtime: DeliveryRuntime) -> None:
        self._run = node.database.run
        self._settings = node.settings
        self._runtime = runtime
        self._backlogs = Backlogs(node.database)

    async def PeekInbox(self, request: pb.PeekInboxRequest, caller: Caller) -> pb.PeekInboxResponse:
        budget = requests.budget(self._settings, request.max_messages, 0)
        peeked = await self._run(
            caller.workspace_id, peek.peek, caller, request.agent_handle, budget
        )
        return pb.PeekInboxResponse(
            deliveries=deliveries_of(peeked.offer),
            remaining=remaining_after(peeked.offer),
            parked=peeked.parked,
            paused=peeked.paused,
            turn_began_at_unix_ms=peeked.turn_began_at_unix_ms,
        )

    async def SetAgentPaused(
        self, request: pb.SetAgentPausedRequest, caller: Caller
    ) -> pb.SetAgentPausedResponse:
        changed = await self._run(caller.workspace_id, pauses.set_paused, caller, request)
        # Nodes would find out within half a second by themselves.
        await self._runtime.announce(caller.workspace_id, changed, here=True)
        return pb.SetAgentPausedResponse(changed=len(changed))

    async def CancelTurn(
        self, request: pb.CancelTurnRequest, caller: Caller
    ) -> pb.CancelTurnResponse:
        done = await self._run(caller.workspace_id, stopping.cancel_turn, caller, request)
        await self._runtime.announce(caller.workspace_id, list(done.agent_ids), here=True)
        return pb.CancelTurnResponse(found_turn=bool(done.turns), messages=done.messages)

    async def StopAgents(
        self, request: pb.StopAgentsRequest, caller: Caller
    ) -> pb.StopAgentsResponse:
        done = await self._run(caller.workspace_id, stopping.stop_agents, caller, request)
        await self._runtime.announce(caller.workspace_id, list(done.agent_ids), here=True)
        return pb.StopAgentsResponse(agents=len(done.agent_ids), turns=done.turns)

    async def RedactMessage(
        self, request: pb.RedactMessageRequest, caller: Caller
    ) -> pb.RedactMessageResponse:
        response, agent_ids = await self._run(
            caller.workspace_id, redaction.redact, caller, request.message_id
        )
        await self._runtime.announce(caller.workspace_id, agent_ids, here=True)
        return response

    async def SetChannelAccess(
        self, request: SetChannelAccessRequest, caller: Caller
    ) -> SetChannelAccessResponse:
        changed, agent_ids = await self._run(
            caller.workspace_id, access_lists.set_access, caller, request, self._settings
        )
        await self._runtime.announce(caller.workspace_id, agent_ids, here=True)
        return SetChannelAccessResponse(access=changed)

    async def SetAttention(
        self, request: pb.SetAttentionRequest, caller: Caller
    ) -> pb.SetAttentionResponse:
        wanted = request.agent_handle, request.mentions_only
        agent_id = await self._run(caller.workspace_id, attention.set_attention, caller, *wanted)
        await self._runtime.announce(caller.workspace_id, [agent_id], here=True)
        return pb.SetAttentionResponse()

    async def SetLimits(self, request: SetLimitsRequest, caller: Caller) -> SetLimitsResponse:
        found, agent_ids = await self._run(caller.workspace_id, limits.set_limits, caller, request)
        await self._runtime.announce(caller.workspace_id, agent_ids, here=True)
        return SetLimitsResponse(limits=found)

    async def RetryParked(
        self, request: pb.RetryParkedRequest, caller: Caller
    ) -> pb.RetryParkedResponse:
        await self._release(caller, request.agent_handle, request.message_ids, discard=False)
        return pb.RetryParkedResponse()

    async def DiscardParked(
        self, request: pb.DiscardParkedRequest, caller: Caller
    ) -> pb.DiscardParkedResponse:
        await self._release(caller, request.agent_handle, request.message_ids, discard=True)
        return pb.DiscardParkedResponse()

    async def GetFleetHealth(
        self, request: pb.GetFleetHealthRequest, caller: Caller
    ) -> pb.GetFleetHealthResponse:
        owner_id = None if caller.level is Level.ADMIN else caller.id
        health = await self._run(
            caller.workspace_id, fleet_health.without_backlog, owner_id, request.minutes or 60
        )
        health.backlog.CopyFrom(await self._backlogs.get(caller.workspace_id, owner_id))
        return health

    async def _release(
        self, caller: Caller, agent_handle: str, typed_ids: Sequence[str], *, discard: bool
    ) -> None:
        agent_id = await self._run(
            caller.workspace_id,
            parking.release,
            caller,
            agent_handle,
            named_messages(self._settings, typed_ids),
            discard=discard,
        )
        await self._runtime.announce(caller.workspace_id, [agent_id], here=True)
