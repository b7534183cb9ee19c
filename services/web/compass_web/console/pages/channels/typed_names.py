"""Fields in which names are typed, and what is suggested for them."""

import re
from collections import Counter

from starlette.responses import JSONResponse, Response

from compass.v1 import comms_pb2 as pb
from compass_web.console.names import Names, is_dm, kind_of, read_names
from compass_web.console.visit import Visit, page


def names_in(visit: Visit, field: str) -> list[str]:
    """Parted by commas or spaces."""
    return re.findall(r"[^,\s]+", " ".join(visit.fields(field)))


def addressable(visit: Visit, names: Names) -> list[pb.Account]:
    """The other people, and then the agents."""
    others = [
        each
        for each in names.accounts.values()
        if each.id != visit.me.id and kind_of(each) in ("person", "agent")
    ]
    return sorted(others, key=lambda each: (each.HasField("agent"), names.of(each)))


async def _channels(visit: Visit, names: Names) -> list[str]:
    """Those to post in. One that shares its name is told apart by the agent that it hangs on."""
    channels = await visit.client.list_channels()
    uses = Counter(each.name for each in channels)
    homes = {each.agent.home_channel_id for each in names.accounts.values()}
    return sorted(
        f"@{names.of(anchor)}/{each.name}"
        if uses[each.name] > 1 and (anchor := names.accounts.get(each.parent_agent_id))
        else f"#{each.name}"
        for each in channels
        if visit.me.id in each.member_account_ids
        and not (is_dm(each) or each.id in homes)
        and each.owner_account_id in ("", visit.me.id)
    )


async def _suggestions(visit: Visit) -> Response:
    names, kind = await read_names(visit), visit.path("kind")
    accounts = addressable(visit, names)
    if kind == "addressees":
        handles = (f"@{names.of(each)}" for each in accounts)
        return JSONResponse([*await _channels(visit, names), *handles])
    if kind == "agents":
        accounts = [each for each in accounts if each.HasField("agent")]
    elif kind == "my-agents":
        accounts = [each for each in accounts if each.agent.owner_user_id == visit.me.id]
    elif kind == "owners":
        accounts = [visit.me, *accounts]
    return JSONResponse([names.of(each) for each in accounts])


ROUTES = [page("/suggestions/{kind}", _suggestions)]
