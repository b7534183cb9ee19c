"""Lays out usage as stacked bars in a square of 100 by 100, which the page stretches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from compass.v1.budgets_pb2 import Usage, UsageSeries
from compass_web.console.pages.agents.latency_chart import GRID_STEPS, grid_step


class Piece(NamedTuple):
    # The place of its series among those given.
    series: int
    amount: float
    y: float
    height: float


class Bar(NamedTuple):
    at_unix_ms: int
    total: float
    # From the bottom up.
    pieces: list[Piece]


@dataclass(frozen=True)
class Chart:
    # From the top down.
    grid: list[float]
    bars: list[Bar]


def chart(
    series: Sequence[UsageSeries], starts: Sequence[int], amount_of: Callable[[Usage], float]
) -> Chart | None:
    """`starts` has the start of each bar's step. None if there is nothing to draw."""
    amounts = [{p.at_unix_ms: amount_of(p.usage) for p in each.points} for each in series]
    totals = {at: sum(each.get(at, 0) for each in amounts) for at in starts}
    if not (highest := max(totals.values())):
        return None
    step = grid_step(highest)
    bars = []
    for at in starts:
        pieces, y = [], 100.0
        for place, each in enumerate(amounts):
            if amount := each.get(at):
                y -= (height := 100 * amount / (step * GRID_STEPS))
                pieces.append(Piece(place, amount, round(y, 2), round(height, 2)))
        bars.append(Bar(at, totals[at], pieces))
    return Chart([step * line for line in range(GRID_STEPS, -1, -1)], bars)
