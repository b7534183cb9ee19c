"""What the workloads of one run share: a folder, a fleet, and the way that systems take turns."""

import asyncio
import gc
import statistics
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import TypeVar

from bench.load import System, latencies, saturate
from bench.report import Figures, percentile, print_figures
from compass_cli.stack import LocalFleet, local_fleet
from compass_cli.stack.reaper import Reaper

T = TypeVar("T")
Systems = Mapping[str, System]

_WARM_UP_SECONDS = 1


class Stage:
    def __init__(self, stack: ExitStack, folder: Path, rounds: int) -> None:
        self._stack = stack
        self._folder = folder
        self._rounds = rounds
        self._numbers = count()
        self.reaper = stack.enter_context(closing(Reaper()))
        self.figures: list[Figures] = []
        # By system: its version and what it has stored when it accepts a message.
        self.peers: dict[str, str] = {}

    @cached_property
    def fleet(self) -> LocalFleet:
        """What `compass up` runs, with no setting changed."""
        self.peers["Compass"] = f"{version('compass-comms')}, committed and synced in PostgreSQL"
        return self._stack.enter_context(local_fleet(self.new_folder()))

    def new_folder(self) -> Path:
        folder = self._folder / str(next(self._numbers))
        folder.mkdir()
        return folder

    def record(self, title: str, unit: str, values: Mapping[str, float]) -> Figures:
        self.figures.append(Figures(title, unit, values))
        print_figures(self.figures[-1])
        return self.figures[-1]

    def record_ms(self, title: str, seconds: Mapping[str, list[float]], rank: int) -> Figures:
        values = {name: 1000 * percentile(samples, rank) for name, samples in seconds.items()}
        return self.record(f"{title}, p{rank}", "ms", values)

    async def latencies(
        self, systems: Systems, messages: int, per_second: float
    ) -> dict[str, list[float]]:
        """`messages` in each round."""
        for system in systems.values():
            await latencies(system, max(2, round(per_second * _WARM_UP_SECONDS)), per_second)
        rounds = await self.interleave(systems, lambda each: latencies(each, messages, per_second))
        return {name: [one for some in rounds[name] for one in some] for name in systems}

    async def rates(
        self, systems: Systems, senders: int, most_under_way: int, seconds: float
    ) -> dict[str, float]:
        """Messages a second in the median round."""

        def measure(system: System) -> Awaitable[float]:
            until = asyncio.create_task(asyncio.sleep(seconds))
            return saturate(system, senders, most_under_way, until)

        rounds = await self.interleave(systems, measure)
        return {name: statistics.median(rounds[name]) for name in systems}

    async def interleave(
        self, systems: Systems, measure: Callable[[System], Awaitable[T]]
    ) -> dict[str, list[T]]:
        """In rotation, so that a slow spell of the machine falls on all of them."""
        # One system's clients must not pay for the collector's walks over another's.
        gc.collect()
        gc.freeze()
        results: dict[str, list[T]] = {name: [] for name in systems}
        for number in range(1, self._rounds + 1):
            for name, system in systems.items():
                _show_progress(f"  round {number} of {self._rounds}: {name}")
                results[name].append(await measure(system))
        _show_progress("")
        gc.unfreeze()
        return results


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
