"""The inbox: what has happened since the person's last visit, and what is waiting for them."""

import asyncio

from starlette.responses import Response

from compass.rates import dollars
from compass_client import InvalidArgument
from compass_web.console.mentions import read_mentions
from compass_web.console.names import read_names
from compass_web.console.pages.agents import last_visit
from compass_web.console.pages.agents.hindered import read_overseen
from compass_web.console.pages.agents.loops import channels_in, read_loops
from compass_web.console.pages.channel_titles import read_titles
from compass_web.console.pages.conversation.messages import channels_of
from compass_web.console.visit import Visit, action, page

_SHOWN = 30
_MOST_COUNTED = 100
_DAY_MS = 86_400_000
_PERIODS = {"24h": _DAY_MS, "7d": 7 * _DAY_MS}


async def _inbox(visit: Visit) -> Response:
    now, client = last_visit.now_ms(), visit.client
    # A page that is read again in place says what it began with, and is no new visit.
    is_new_visit = "visited" not in visit.request.query_params
    visited = (
        last_visit.read(visit) if is_new_visit else last_visit.as_moment(visit.query("visited"))
    )
    period = (
        visit.query("period") if visit.query("period") in _PERIODS else "" if visited else "24h"
    )
    since = now - _PERIODS[period] if period else visited
    names, asks, parked, loops, hindered, digest = await asyncio.gather(
        read_names(visit),
        client.list_asks(),
        client.list_parked(limit=_MOST_COUNTED),
        read_loops(visit),
        read_overseen(visit),
        client.get_digest(since=since / 1_000),
    )
    asks = [each for each in asks if each.author_account_id != visit.me.id]
    channel_ids = [each.channel_id for each in parked[:_SHOWN]] + channels_in(loops.found[:_SHOWN])
    response = visit.render(
        "home.html",
        shown=_SHOWN,
        names=names,
        has_agents=any(each.agent.owner_user_id == visit.me.id for each in names.accounts.values()),
        visited=visited,
        period=period,
        periods=_PERIODS,
        digest=digest,
        dollars=dollars,
        asks=asks[:_SHOWN],
        ask_count=len(asks),
        parked=parked[:_SHOWN],
        parked_count=f"{len(parked)}{'+' * (len(parked) == _MOST_COUNTED)}",
        loops=loops,
        hindered=hindered,
        titles=await read_titles(visit, names, channel_ids),
        mentions=await read_mentions(client, asks[:_SHOWN]),
        channels=await channels_of(visit, asks[:_SHOWN]),
    )
    if is_new_visit:
        last_visit.write(visit, response, now)
    return response


async def _approve(visit: Visit) -> Response:
    most = visit.field("allowance")
    if not (most.isascii() and most.isdecimal() and len(most) < 10):
        raise InvalidArgument("That is no allowance. Reload the page, and try again.")
    await visit.client.approve_spawn_allowance(visit.field("agent"), int(most))
    return visit.done("Approved.")


ROUTES = [page("/", _inbox), action("/allowances/approve", _approve)]
