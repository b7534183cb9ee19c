"""Changing a channel's access list."""

from starlette.responses import Response

from compass_client import InvalidArgument
from compass_web.console.pages.channels.typed_names import names_in
from compass_web.console.visit import Visit, action


async def _set_privacy(visit: Visit) -> Response:
    private = visit.field("privacy") == "private"
    await visit.client.set_channel_access(visit.path("id"), private=private)
    return visit.done(f"It is {'now' if private else 'no longer'} private.")


async def _add_rule(visit: Visit) -> Response:
    if not (agents := names_in(visit, "agents")):
        raise InvalidArgument("The rule names no agent. Type the name of one.")
    only_read = visit.field("level") == "read"
    await visit.client.set_channel_access(
        visit.path("id"),
        read=agents if only_read else (),
        deny=() if only_read else agents,
        subtree=bool(visit.field("subtree")),
    )
    return visit.done("The rule is set.")


async def _clear_rule(visit: Visit) -> Response:
    # Without its rule an agent may be out of sight, and a second try could not name it.
    rules = (await visit.client.get_channel_access(visit.path("id"))).rules
    if named := [e.agent_name for e in rules if e.agent_account_id == visit.field("agent")]:
        await visit.client.set_channel_access(visit.path("id"), clear=named)
    return visit.done("The rule is cleared.")


ROUTES = [
    action("/channels/{id}/privacy", _set_privacy),
    action("/channels/{id}/rules", _add_rule),
    action("/channels/{id}/rules/clear", _clear_rule),
]
