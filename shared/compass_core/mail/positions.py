"""Sets of channel positions, as sorted half-open ranges like PostgreSQL's int8multirange."""

import re
from collections.abc import Iterable, Iterator

Positions = tuple[tuple[int, int], ...]

_RANGE = re.compile(r"\[(\d+),(\d+)\)")


def parse(multirange: str) -> Positions:
    return tuple((int(start), int(stop)) for start, stop in _RANGE.findall(multirange))


def show(positions: Positions) -> str:
    return "{" + ",".join(f"[{start},{stop})" for start, stop in positions) + "}"


def of(positions: Iterable[int]) -> Positions:
    return _merged((position, position + 1) for position in positions)


def union(left: Positions, right: Positions) -> Positions:
    return _merged(left + right)


def without(left: Positions, right: Positions) -> Positions:
    kept = []
    holes = iter(right)
    hole = next(holes, None)
    for start, stop in left:
        while hole is not None and hole[0] < stop:
            if hole[0] > start:
                kept.append((start, hole[0]))
            start = max(start, hole[1])
            if hole[1] > stop:
                break
            hole = next(holes, None)
        if start < stop:
            kept.append((start, stop))
    return tuple(kept)


def contains(positions: Positions, position: int) -> bool:
    return any(start <= position < stop for start, stop in positions)


def count(positions: Positions) -> int:
    return sum(stop - start for start, stop in positions)


def each(positions: Positions) -> Iterator[int]:
    for start, stop in positions:
        yield from range(start, stop)


def _merged(ranges: Iterable[tuple[int, int]]) -> Positions:
    merged: list[tuple[int, int]] = []
    for start, stop in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return tuple(merged)
