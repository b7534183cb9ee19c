"""Pausing, resuming and stopping agents, and cancelling a turn."""

from collections import defaultdict

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass.v1.oversight_pb2 import StopAgentsResponse
from compass_web.console.names import Names, read_names
from compass_web.console.rendering import counted
from compass_web.console.visit import Visit, action


def agents_under(names: Names, account_id: str) -> list[pb.Account]:
    """At any depth, of those that the viewer sees."""
    children = defaultdict(list)
    for each in names.accounts.values():
        children[each.agent.parent_agent_id].append(each)
    found = children.pop(account_id, [])
    for each in found:
        found += children.pop(each.id, [])
    return found


async def _pause(visit: Visit) -> Response:
    agent, subtree = visit.field("agent"), bool(visit.field("subtree"))
    await visit.client.set_agent_paused(agent, True, subtree=subtree)
    return visit.done(f"Paused @{agent}{' and all under it' * subtree}.")


async def _resume(visit: Visit) -> Response:
    agent, subtree = visit.field("agent"), bool(visit.field("subtree"))
    await visit.client.set_agent_paused(agent, False, subtree=subtree)
    names = await read_names(visit)
    if left := sum(each.agent.paused for each in agents_under(names, visit.field("account"))):
        return visit.warn(f"Resumed @{agent}. Still paused under it: {counted(left, 'agent')}.")
    return visit.done(f"Resumed @{agent}{' and all under it' * subtree}.")


async def _stop(visit: Visit) -> Response:
    return _stopped(visit, await visit.client.stop_agents(visit.field("agent")))


async def _stop_all(visit: Visit) -> Response:
    return _stopped(visit, await visit.client.stop_all())


def _stopped(visit: Visit, done: StopAgentsResponse) -> Response:
    agents, turns = counted(done.agents, "agent"), counted(done.turns, "turn")
    return visit.done(f"Stopped {agents}, and cancelled {turns}. Their mail waits.")


async def _resume_all(visit: Visit) -> Response:
    return visit.done(f"Resumed {counted(await visit.client.resume_all(), 'agent')}.")


async def _cancel(visit: Visit) -> Response:
    agent = visit.field("agent")
    # A stale page, or a repeat after a lost answer, must not end the turn that came next.
    if began_at := visit.field("began_at"):
        inbox = await visit.client.peek_inbox(agent, max_messages=1)
        if str(inbox.turn_began_at_unix_ms) != began_at:
            return visit.done("That turn has ended already.")
    done = await visit.client.cancel_turn(agent)
    return visit.done(f"Cancelled the turn, and parked {counted(done.messages, 'message')}.")


ROUTES = [
    action("/agent/pause", _pause),
    action("/agent/resume", _resume),
    action("/agent/stop", _stop),
    action("/agent/cancel", _cancel),
    action("/fleet/stop", _stop_all),
    action("/fleet/resume", _resume_all),
]
