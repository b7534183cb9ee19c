"""Figures and targets, and how they are printed."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """A ratio within one run, or a plain figure, and the bound that it should keep."""

    name: str
    value: float
    bound: float
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.bound if self.at_least else self.value <= self.bound

    def as_json(self) -> dict[str, object]:
        value = round(self.value, 3)
        return {"name": self.name, "value": value, "target": self.bound, "met": self.met}


@dataclass(frozen=True)
class Figures:
    """One measure, by system."""

    title: str
    unit: str
    values: Mapping[str, float]

    def __getitem__(self, system: str) -> float:
        return self.values[system]


def percentile(samples: Sequence[float], rank: int) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[rank - 1]


def shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 1_000 else f"{value:.3g}"


def print_figures(figures: Figures) -> None:
    print(f"  {figures.title}")
    for system, value in figures.values.items():
        print(f"    {system:34}{shown(value):>10} {figures.unit}", flush=True)


def print_targets(targets: Sequence[Target]) -> None:
    width = max(len(target.name) for target in targets)
    print()
    for target in targets:
        bound = f"{'at least' if target.at_least else 'at most'} {target.bound:g}"
        verdict = "met" if target.met else "MISSED"
        print(f"{target.name:{width}} {shown(target.value):>7}  {bound:14} {verdict}")
