"""My agents, Workspace agents, and what their agents attempted."""

from collections.abc import Sequence
from typing import Literal

from starlette.responses import Response

from compass.v1 import identity_pb2 as pb
from compass_client import InvalidArgument
from compass_web.console.pages.paging import PAGE_SIZE, sheet
from compass_web.console.statuses import read_statuses
from compass_web.console.visit import Visit, action, page

Level = Literal["none", "read", "write"]

_LEVELS: dict[int, Level] = {
    pb.GRANT_LEVEL_NONE: "none",
    pb.GRANT_LEVEL_READ: "read",
    pb.GRANT_LEVEL_WRITE: "write",
}


def keys_path(handle: str) -> str:
    """The page of one of the person's own agents. `/agents/new` is the form that makes one."""
    return f"/agents/{'@' * (handle == 'new')}{handle}"


def level_in(agent: pb.RegisteredAgent, workspace: str) -> Level:
    levels = (_LEVELS[grant.level] for grant in agent.grants if grant.workspace_slug == workspace)
    return next(levels, "none")


def _typed_level(visit: Visit) -> Level:
    for level in _LEVELS.values():
        if level == visit.field("level"):
            return level
    raise InvalidArgument("That is not a level of access. Choose none, read or write.")


async def _render_list(
    visit: Visit, template: str, agents: Sequence[pb.RegisteredAgent]
) -> Response:
    words = visit.query("q").casefold().replace("@", "").split()
    state = visit.query("state")

    def matches(agent: pb.RegisteredAgent) -> bool:
        text = f"{agent.owner_handle}/{agent.handle} {agent.display_name}".casefold()
        states = "", level_in(agent, visit.workspace), "suspended" if agent.suspended else ""
        return state in states and all(word in text for word in words)

    found = list(filter(matches, agents))
    shown = sheet(visit, found)
    return visit.render(
        template,
        total=len(agents),
        found=len(found),
        sheet=shown,
        statuses=await read_statuses(visit.client, (each.account_id for each in shown.rows)),
        level_in=level_in,
        keys_path=keys_path,
    )


async def _mine(visit: Visit) -> Response:
    return await _render_list(visit, "agents/mine.html", await visit.client.list_my_agents())


async def _of_workspace(visit: Visit) -> Response:
    return await _render_list(
        visit, "agents/workspace.html", await visit.client.list_workspace_agents()
    )


async def _activity(visit: Visit) -> Response:
    activity = await visit.client.list_activity_page(
        visit.query("agent"), page_size=PAGE_SIZE, page_token=visit.query("before")
    )
    return visit.render("agents/activity.html", activity=activity)


async def _grant(visit: Visit) -> Response:
    agent, level = visit.field("agent"), _typed_level(visit)
    await visit.client.set_grant(agent, level)
    return visit.done(f"{agent} has {'no' if level == 'none' else level} access here.")


ROUTES = [
    page("/agents", _mine),
    page("/workspace/agents", _of_workspace),
    page("/workspace/agents/activity", _activity),
    action("/workspace/agents/grant", _grant),
]
