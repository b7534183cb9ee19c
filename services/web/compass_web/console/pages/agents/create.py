"""Creating an agent."""

from starlette.responses import Response

from compass.names import fold
from compass_client import AlreadyExists
from compass_web.console.names import read_names
from compass_web.console.pages.agents.listings import keys_path
from compass_web.console.visit import Visit, action, page


async def _form(visit: Visit) -> Response:
    return visit.render("agents/new.html")


async def _create(visit: Visit) -> Response:
    handle = fold(visit.field("handle")).removeprefix("@")
    parent, role = visit.field("parent").strip(), visit.field("role").strip()
    try:
        await visit.client.create_agent(
            handle, parent=parent, role=role, display_name=visit.field("display_name").strip()
        )
    except AlreadyExists:
        if not await _was_just_made(visit, handle, parent, role):
            raise
    return visit.redirect(keys_path(handle))


async def _was_just_made(visit: Visit, handle: str, parent: str, role: str) -> bool:
    """CreateAgent takes no request id, so a repeat is told by its like, which has no key yet."""
    names = await read_names(visit)
    mine = {
        each.handle: each
        for each in names.accounts.values()
        if each.agent.owner_user_id == visit.me.id
    }
    above = names.accounts.get(mine[handle].agent.parent_agent_id) if handle in mine else None
    parent_handle = fold(parent).removeprefix("@").removeprefix(f"{visit.me.handle}/")
    return (
        handle in mine
        and (above.handle if above else "", mine[handle].agent.role) == (parent_handle, role)
        and not await visit.client.list_keys(handle)
    )


ROUTES = [page("/agents/new", _form), action("/agents/new", _create)]
