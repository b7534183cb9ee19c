"""Fleet: how fast mail goes out, what waits, and what is held up."""

import asyncio

from starlette.responses import Response

from compass_web.console.names import Names, read_names
from compass_web.console.pages.agents.hindered import read_overseen
from compass_web.console.pages.agents.latency_chart import chart, duration
from compass_web.console.pages.agents.loops import channels_in, read_loops
from compass_web.console.pages.channel_titles import read_titles
from compass_web.console.pages.paging import sheet
from compass_web.console.statuses import read_statuses
from compass_web.console.visit import Visit, page

_PERIODS = {"1h": 60, "6h": 6 * 60, "24h": 24 * 60}
_LOOPS_SHOWN = 30


async def _show(visit: Visit) -> Response:
    period = visit.query("period") if visit.query("period") in _PERIODS else "1h"
    health, loops, hindered = await asyncio.gather(
        visit.client.get_fleet_health(minutes=_PERIODS[period]),
        read_loops(visit),
        read_overseen(visit),
    )
    behind = health.backlog.longest_waiting
    waiting_since = [each.oldest_at_unix_ms for each in behind]
    if health.unrouted_posts:
        waiting_since.append(health.oldest_unrouted_at_unix_ms)
    names = await read_names(visit) if loops.found else Names(visit.me.id, [])
    return visit.render(
        "fleet.html",
        health=health,
        chart=chart(health.latency.points),
        duration=duration,
        periods=_PERIODS,
        period=period,
        oldest_at=min(waiting_since, default=0),
        statuses=await read_statuses(visit.client, (each.agent.account_id for each in behind)),
        loops=loops,
        shown=_LOOPS_SHOWN,
        titles=await read_titles(visit, names, channels_in(loops.found[:_LOOPS_SHOWN])),
        hindered=sheet(visit, hindered),
        hindered_count=len(hindered),
    )


ROUTES = [page("/fleet", _show)]
