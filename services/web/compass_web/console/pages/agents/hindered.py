"""The agents that something hinders, of those that the person may step in on."""

from compass_web.console.statuses import Status, read_hindered
from compass_web.console.visit import Visit


async def read_overseen(visit: Visit) -> list[Status]:
    """Those that a person has halted come last."""
    overseen = [
        each
        for each in (await read_hindered(visit.client)).values()
        if visit.is_admin or each.agent.owner_handle == visit.me.handle
    ]
    return sorted(overseen, key=lambda each: (-each.agent.state, each.name))
