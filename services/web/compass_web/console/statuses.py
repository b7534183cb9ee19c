"""How the console words and colours an agent's status. The API decides what the status is."""

from collections.abc import Iterable
from typing import NamedTuple

from compass.v1 import oversight_pb2 as pb
from compass_client import Client, NotFound

_LOOKS = {
    pb.AGENT_STATE_SUSPENDED: ("suspended", "danger"),
    pb.AGENT_STATE_NO_ACCESS: ("no access", "danger"),
    pb.AGENT_STATE_STOPPED: ("stopped", "danger"),
    pb.AGENT_STATE_PAUSED: ("paused", "warn"),
    pb.AGENT_STATE_AT_LIMIT: ("at a limit", "warn"),
    pb.AGENT_STATE_LOOP_HELD: ("held in a loop", "warn"),
    pb.AGENT_STATE_FAILING: ("failing", "danger"),
    pb.AGENT_STATE_DISCONNECTED: ("disconnected", "warn"),
    pb.AGENT_STATE_WORKING: ("working", "accent"),
    pb.AGENT_STATE_OFFLINE: ("offline", ""),
    pb.AGENT_STATE_WAITING: ("waiting", "warn"),
    pb.AGENT_STATE_IDLE: ("idle", "ok"),
}


class Status(NamedTuple):
    label: str
    # That of its badge.
    tone: str
    explanation: str
    # Otherwise the label is the agent's presence.
    is_hindered: bool
    agent: pb.AgentStatus

    @property
    def gets_no_mail(self) -> bool:
        return self.agent.state < pb.AGENT_STATE_LOOP_HELD

    @property
    def name(self) -> str:
        return f"{self.agent.owner_handle}/{self.agent.agent_handle}"


def shown(status: pb.AgentStatus) -> Status:
    label, tone = _LOOKS.get(status.state, ("unknown", ""))
    is_hindered = status.state < pb.AGENT_STATE_DISCONNECTED
    return Status(label, tone, status.explanation, is_hindered, status)


async def read_statuses(client: Client, account_ids: Iterable[str]) -> dict[str, Status]:
    found = await client.list_agent_statuses(account_ids)
    return {each.agent_account_id: shown(each) for each in found}


async def read_hindered(client: Client) -> dict[str, Status]:
    """All agents whose status is not their presence. No event tells of a limit or a loop."""
    return {each.agent_account_id: shown(each) for each in await client.list_hindered_agents()}


async def read_status(client: Client, account_id: str) -> Status:
    for status in await client.list_agent_statuses([account_id]):
        return shown(status)
    raise NotFound("There is no such agent here that you can see. It may have been retired.")
