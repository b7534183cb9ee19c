"""What the workloads of one run share: a folder, a fleet, and the way that systems take turns."""

import asyncio
import gc
import sys
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack, closing
from functools import cached_property
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path
from typing import TypeVar

from bench import cpu
from bench.load import System, Throughput, latencies, saturate
from bench.report import Figures, print_figures
from compass_cli.stack import LocalFleet, local_fleet
from compass_cli.stack.reaper import Reaper

T = TypeVar("T")
Systems = Mapping[str, System]

_WARM_UP_SECONDS = 1
_PARTS = 4
SATURATED_SECONDS = 15
_LOADED_SECONDS = 8
_STALL_SECONDS = 3
_LEAST_CPU_SHARE = 0.02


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
        # Of the last measurement, by system: its deliveries, and each program's CPU seconds.
        self._deliveries = Counter[str]()
        self._cpu: dict[str, dict[str, float]] = {}

    @cached_property
    def fleet(self) -> LocalFleet:
        """What `compass up` runs, with no setting changed."""
        self.peers["Compass"] = f"{version('compass-comms')}, committed and synced in PostgreSQL"
        return self._stack.enter_context(local_fleet(self.new_folder()))

    def new_folder(self) -> Path:
        folder = self._folder / str(next(self._numbers))
        folder.mkdir()
        return folder

    def record(self, figures: Figures, *, in_chart: bool = True) -> Figures:
        if in_chart:
            self.figures.append(figures)
        print_figures(figures)
        return figures

    async def latencies(
        self, systems: Systems, messages: int, per_second: float
    ) -> dict[str, list[float]]:
        """At least `messages` in each round, taken in parts."""
        for system in systems.values():
            await latencies(system, max(2, round(per_second * _WARM_UP_SECONDS)), per_second)
        part = -(-messages // _PARTS)
        parts = await self.interleave(
            systems, lambda name: latencies(systems[name], part, per_second), _PARTS
        )
        return {name: list(chain(*parts[name])) for name in systems}

    async def latencies_under_load(
        self, systems: Systems, senders: int, per_second: Mapping[str, float]
    ) -> dict[str, list[float]]:
        def measure(name: str) -> Awaitable[list[float]]:
            messages = max(2, round(per_second[name] * _LOADED_SECONDS))
            return latencies(systems[name], messages, per_second[name], senders)

        rounds = await self.interleave(systems, measure)
        return {name: list(chain(*rounds[name])) for name in systems}

    async def throughputs(
        self, systems: Systems, senders: int, most_under_way: int
    ) -> dict[str, Throughput]:
        def measure(name: str) -> Awaitable[Throughput]:
            until = asyncio.create_task(asyncio.sleep(SATURATED_SECONDS))
            return saturate(systems[name], senders, most_under_way, until)

        return await self.median_round(systems, measure)

    async def median_round(
        self, systems: Systems, measure: Callable[[str], Awaitable[Throughput]]
    ) -> dict[str, Throughput]:
        """Of two rounds, it is the slower."""
        rounds = await self.interleave(systems, measure)
        return {name: sorted(rounds[name])[(self._rounds - 1) // 2] for name in systems}

    def record_rates(
        self,
        title: str,
        throughputs: Mapping[str, Throughput],
        recipients: int = 1,
        *,
        in_chart: bool = True,
    ) -> Figures:
        rates = {name: each.messages_per_second * recipients for name, each in throughputs.items()}
        stalled = [name for name in rates if throughputs[name].longest_pause > _STALL_SECONDS]
        return self.record(Figures(title, "/s", rates, stalled), in_chart=in_chart)

    def record_cpu(self, title: str, *systems: str) -> None:
        """Where the last measurement's CPU time went, for each delivery and its ack."""
        for system in systems:
            seconds = self._cpu[system]
            milliseconds = {
                program: 1000 * spent / self._deliveries[system]
                for program, spent in sorted(seconds.items(), key=lambda each: -each[1])
                if spent > _LEAST_CPU_SHARE * sum(seconds.values())
            }
            figures = Figures(f"{title}, CPU for a delivery: {system}", "ms", milliseconds)
            self.record(figures, in_chart=False)

    async def interleave(
        self, systems: Systems, measure: Callable[[str], Awaitable[T]], times: int = 1
    ) -> dict[str, list[T]]:
        """In rotation, so that a slow spell of the machine falls on all of them."""
        # One system's clients must not pay for the collector's walks over another's.
        gc.collect()
        gc.freeze()
        results: dict[str, list[T]] = {name: [] for name in systems}
        self._deliveries, self._cpu = Counter(), {name: defaultdict(float) for name in systems}
        for number in range(1, self._rounds * times + 1):
            for name, system in systems.items():
                _show_progress(f"  {number} of {self._rounds * times}: {name}")
                deliveries, before = system.tally.deliveries, cpu.seconds_by_program()
                results[name].append(await measure(name))
                self._deliveries[name] += system.tally.deliveries - deliveries
                for program, spent in cpu.seconds_since(before).items():
                    self._cpu[name][program] += spent
        _show_progress("")
        gc.unfreeze()
        return results


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
