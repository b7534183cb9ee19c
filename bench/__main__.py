"""Times a fan-out against one Celery task per recipient, and reads against stored history."""

import json
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path

import click
import uvloop

from bench import history
from bench.compass_system import compass_system
from bench.load import System, latencies
from bench.per_recipient import per_recipient_system
from compass_cli.stack import local_fleet

AGENTS = 100
ROUNDS = 3
MESSAGES_PER_ROUND = 15
PER_SECOND = 3
TARGET = 5


async def measure(env: Mapping[str, str], folder: Path, connections: int) -> dict[str, list[float]]:
    async with (
        compass_system(env, AGENTS, connections) as compass,
        per_recipient_system(folder, AGENTS, connections) as per_recipient,
    ):
        systems: dict[str, System] = {"Compass": compass, "a task per recipient": per_recipient}
        seconds: dict[str, list[float]] = {name: [] for name in systems}
        for system in systems.values():
            await latencies(system, 5, PER_SECOND)  # Warms connections and plans.
        # In alternation, so that a slow spell of the machine falls on both.
        for number in range(1, ROUNDS + 1):
            print(f"round {number} of {ROUNDS}", flush=True)
            for name, system in systems.items():
                seconds[name] += await latencies(system, MESSAGES_PER_ROUND, PER_SECOND)
    return seconds


def report(name: str, seconds: dict[str, list[float]]) -> dict[str, object]:
    print(name)
    for system, samples in seconds.items():
        median, p90 = statistics.median(samples), statistics.quantiles(samples, n=10)[-1]
        print(f"  {system:22} p50 {median * 1000:6.1f} ms   p90 {p90 * 1000:6.1f} ms", flush=True)
    ours, theirs = map(statistics.median, seconds.values())
    return {
        "name": f"{name}: times sooner than a task per recipient, p50",
        "value": round(theirs / ours, 2),
        "target": TARGET,
        "met": theirs / ours >= TARGET,
    }


def fan_out(folder: Path) -> list[dict[str, object]]:
    targets = []
    folder.mkdir()
    with local_fleet(folder / "compass") as fleet:
        for connections, sharing in (1, "on one connection"), (AGENTS, "on a connection each"):
            seconds = uvloop.run(measure(fleet.env, folder / str(connections), connections))
            targets.append(report(f"{AGENTS} agents, a stream each, {sharing}", seconds))
    return targets


WORKLOADS = {"fan-out": fan_out, "history": history.run}


@click.command()
@click.argument("workloads", nargs=-1, type=click.Choice(WORKLOADS))
def main(workloads: tuple[str, ...]) -> None:
    """Run these workloads, or all. The last line printed is JSON."""
    targets = []
    for name in workloads or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            targets += WORKLOADS[name](Path(folder, name))
    print(json.dumps({"targets": targets}))


if __name__ == "__main__":
    main()
