"""Lays out the chart of latency in a square of 100 by 100, which the page stretches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from compass.v1.oversight_pb2 import LatencyPoint

GRID_STEPS = 4


@dataclass(frozen=True)
class Series:
    # SVG paths. A quiet minute is a gap in the line, and a point between two gaps is a dot.
    line: str
    dots: str


@dataclass(frozen=True)
class Chart:
    # From the top down.
    labels: list[str]
    p50: Series
    p99: Series


def duration(seconds: float) -> str:
    return f"{seconds * 1_000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def grid_step(highest: float) -> float:
    """A round distance between grid lines, with which the top one is not below `highest`."""
    unit = 10.0 ** math.floor(math.log10(highest / GRID_STEPS))
    return next(unit * each for each in (1, 2, 5, 10, 20) if unit * each * GRID_STEPS >= highest)


def chart(points: Sequence[LatencyPoint]) -> Chart | None:
    """None if nothing was handed over."""
    highest = max(point.p99_seconds for point in points)
    if not highest:
        return None
    step = grid_step(highest)

    def series(seconds: Callable[[LatencyPoint], float]) -> Series:
        places = [
            f"{100 * (index + 0.5) / len(points):.2f},"
            f"{100 - 100 * seconds(point) / (step * GRID_STEPS):.2f}"
            if point.HasField("p50_seconds")
            else ""
            for index, point in enumerate(points)
        ]
        runs = [list(run) for is_busy, run in groupby(places, bool) if is_busy]
        return Series(
            line="".join(f"M{' '.join(run)}" for run in runs if len(run) > 1),
            dots="".join(f"M{run[0]}h0" for run in runs if len(run) == 1),
        )

    return Chart(
        labels=[duration(step * line) for line in range(GRID_STEPS, 0, -1)] + ["0"],
        p50=series(lambda point: point.p50_seconds),
        p99=series(lambda point: point.p99_seconds),
    )
