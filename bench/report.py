"""Figures and targets, and how they are printed."""

import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

FEWEST_FOR_P99 = 200
# A p99 of this many times its median, or a median of this many times its p10, is a stall.
_STALL_FACTOR = 5


@dataclass(frozen=True)
class Target:
    """A ratio within one run, or a plain figure, and the bound that it should keep."""

    name: str
    value: float
    bound: float
    at_least: bool = False
    # False if what it is compared with stalled, which would flatter it.
    is_valid: bool = True

    @property
    def met(self) -> bool:
        within = self.value >= self.bound if self.at_least else self.value <= self.bound
        return within and self.is_valid

    def as_json(self) -> dict[str, object]:
        figures = {"name": self.name, "value": round(self.value, 3), "target": self.bound}
        return {**figures, "met": self.met, "valid": self.is_valid}


@dataclass(frozen=True)
class Figures:
    """One measure, by system."""

    title: str
    unit: str
    values: Mapping[str, float]
    stalled: Collection[str] = ()

    def __getitem__(self, system: str) -> float:
        return self.values[system]

    def target(
        self, name: str, ours: str, peers: Sequence[str], bound: float, *, at_least: bool = False
    ) -> Target:
        """Ours over the best of the peers."""
        best = (max if at_least else min)(self[peer] for peer in peers)
        is_valid = not any(peer in self.stalled for peer in peers)
        return Target(name, self[ours] / best, bound, at_least, is_valid)


def medians(title: str, seconds: Mapping[str, Sequence[float]]) -> Figures:
    return _milliseconds(f"{title}, p50", seconds, 50, usual_rank=10)


def tails(title: str, seconds: Mapping[str, Sequence[float]]) -> Figures:
    if (fewest := min(map(len, seconds.values()))) >= FEWEST_FOR_P99:
        return _milliseconds(f"{title}, p99", seconds, 99, usual_rank=50)
    return _milliseconds(f"{title}, slowest of {fewest} or more", seconds, 100, usual_rank=50)


def _milliseconds(
    title: str, seconds: Mapping[str, Sequence[float]], rank: int, usual_rank: int
) -> Figures:
    values = {name: 1000 * _percentile(samples, rank) for name, samples in seconds.items()}
    usual = {name: 1000 * _percentile(samples, usual_rank) for name, samples in seconds.items()}
    stalled = [name for name in seconds if values[name] > _STALL_FACTOR * usual[name]]
    return Figures(title, "ms", values, stalled)


def _percentile(samples: Sequence[float], rank: int) -> float:
    return [*statistics.quantiles(samples, n=100, method="inclusive"), max(samples)][rank - 1]


def shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 1_000 else f"{value:.3g}"


def print_figures(figures: Figures) -> None:
    print(f"  {figures.title}")
    for system, value in figures.values.items():
        remark = " (stalled)" * (system in figures.stalled)
        print(f"    {system:38}{shown(value):>10} {figures.unit}{remark}", flush=True)


def print_targets(targets: Sequence[Target]) -> None:
    width = max(len(target.name) for target in targets)
    print()
    for target in targets:
        bound = f"{'at least' if target.at_least else 'at most'} {target.bound:g}"
        verdict = "met" if target.met else "MISSED" if target.is_valid else "INVALID"
        print(f"{target.name:{width}} {shown(target.value):>7}  {bound:14} {verdict}")
