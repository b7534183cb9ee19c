"""The time that no fault excuses."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from math import inf
from operator import attrgetter, itemgetter

from chaos.history import Fault


class Calm:
    def __init__(self, faults: Iterable[Fault], aftermath: float = 0) -> None:
        """Each fault is taken to last `aftermath` seconds beyond its healing."""
        self._stretches: list[tuple[float, float]] = []
        start = -inf
        for fault in sorted(faults, key=attrgetter("began")):
            if fault.began > start:
                self._stretches.append((start, fault.began))
            start = max(start, fault.healed + aftermath)
        self._stretches.append((start, inf))

    def longest(self, start: float, end: float) -> float:
        """The seconds of the longest unbroken calm between two moments."""
        return max((last - first for first, last in self._backwards(start, end)), default=0)

    def rewind(self, end: float, seconds: float) -> float:
        """The moment from which there were that many seconds of calm, in all, until `end`."""
        for first, last in self._backwards(-inf, end):
            if last - first >= seconds:
                return last - seconds
            seconds -= last - first
        return -inf

    def _backwards(self, start: float, end: float) -> Iterator[tuple[float, float]]:
        for index in reversed(range(bisect_right(self._stretches, end, key=itemgetter(0)))):
            first, last = self._stretches[index]
            if min(last, end) <= start:
                return
            yield max(first, start), min(last, end)
