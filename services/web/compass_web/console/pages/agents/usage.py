"""Usage: what agents have reported, over time and by subtree."""

import time
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from starlette.responses import Response

from compass.rates import dollars
from compass.v1 import budgets_pb2 as pb
from compass_web.console.pages.agents.usage_chart import chart
from compass_web.console.pages.paging import sheet
from compass_web.console.statuses import read_statuses
from compass_web.console.visit import Visit, page

# The length of a step, and the number of them.
_PERIODS = {
    "1h": (timedelta(minutes=2), 30),
    "24h": (timedelta(hours=1), 24),
    "7d": (timedelta(hours=6), 28),
    "30d": (timedelta(days=1), 30),
}


class _Measure(NamedTuple):
    of: Callable[[pb.Usage], float]
    in_words: Callable[[float], str]


def _tokens(used: pb.Usage) -> int:
    return used.input_tokens + used.output_tokens


_MEASURES = {
    "cost": _Measure(lambda used: used.cost_usd, dollars),
    "tokens": _Measure(_tokens, lambda amount: f"{amount:,.1f}".removesuffix(".0")),
}


async def _show(visit: Visit) -> Response:
    period = visit.query("period") if visit.query("period") in _PERIODS else "24h"
    step, steps = _PERIODS[period]
    step_ms = step // timedelta(milliseconds=1)
    last = int(time.time() * 1_000) // step_ms * step_ms
    starts = range(last - (steps - 1) * step_ms, last + 1, step_ms)
    top = visit.query("agent")
    usage = await visit.client.get_usage(since=starts[0] / 1_000, agent=top, step=step)
    # Some agents report tokens and no price.
    usual = "cost" if usage.total.cost_usd or not _tokens(usage.total) else "tokens"
    measure = visit.query("measure") if visit.query("measure") in _MEASURES else usual
    agents = sheet(visit, usage.agents)
    named_ids = {each.agent_account_id for each in usage.series if each.agent_account_id}
    named_ids |= {each.agent_account_id for each in agents.rows}
    return visit.render(
        "agents/usage.html",
        usage=usage,
        agents=agents,
        top=top,
        period=period,
        periods=_PERIODS,
        measure=measure,
        measures=_MEASURES,
        starts=starts,
        chart=chart(usage.series, starts, _MEASURES[measure].of),
        # A retired agent keeps its usage, and has no status.
        living=await read_statuses(visit.client, named_ids),
        dollars=dollars,
    )


ROUTES = [page("/usage", _show)]
