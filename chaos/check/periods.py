"""When a fact about an agent, such as a subscription, may have held and when it surely did."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from math import inf
from operator import attrgetter
from typing import NamedTuple

from chaos.history import Change, Fact, latest


class Period(NamedTuple):
    """A change takes effect at some moment between its call and its answer."""

    maybe_from: float
    surely_from: float
    surely_until: float = inf
    maybe_until: float = inf


class Periods:
    """Those in which one fact held, in order."""

    def __init__(self) -> None:
        self._periods: list[Period] = []

    def apply(self, change: Change) -> None:
        """Repeating what already holds, such as subscribing again, changes nothing."""
        if change.value and not self._is_open():
            self._periods.append(Period(change.invoked, latest(change.completed)))
        elif not change.value and self._is_open():
            self._periods[-1] = self._periods[-1]._replace(
                surely_until=change.invoked, maybe_until=latest(change.completed)
            )

    def maybe_held(self, first: float, last: float) -> bool:
        """Whether it may have held at or before `last`, and in that period at or after `first`."""
        begun = bisect_right(self._periods, last, key=attrgetter("maybe_from"))
        return begun > 0 and self._periods[begun - 1].maybe_until >= first

    def surely_held(self, first: float, last: float) -> bool:
        period = self.surely_begun(first)
        return period is not None and period.surely_until >= last

    def surely_begun(self, at: float) -> Period | None:
        """The last period that had surely begun by then. It may have ended too."""
        begun = bisect_left(self._periods, at, key=attrgetter("surely_from"))
        return self._periods[begun - 1] if begun else None

    def holds_at_the_end(self) -> bool:
        return self._is_open() and self._periods[-1].surely_from < inf

    def _is_open(self) -> bool:
        return bool(self._periods) and self._periods[-1].surely_until == inf


Facts = defaultdict[tuple[Fact, int, int], Periods]


def facts_of(changes: Iterable[Change]) -> Facts:
    """By fact, agent and channel."""
    facts: Facts = defaultdict(Periods)
    for change in sorted(changes, key=attrgetter("invoked")):
        for agent in change.agents:
            facts[change.fact, agent, change.channel].apply(change)
    return facts
