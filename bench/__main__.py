"""Times a post to 100 agents, each on its own stream, against one Celery task per recipient."""

import json
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path

import uvloop

from bench.compass_system import compass_system
from bench.load import System, latencies
from bench.per_recipient import per_recipient_system
from compass_cli.stack import local_fleet

AGENTS = 100
ROUNDS = 5
MESSAGES_PER_ROUND = 30
PER_SECOND = 4
TARGET = 5


async def measure(env: Mapping[str, str], folder: Path) -> dict[str, list[float]]:
    async with (
        compass_system(env, AGENTS) as compass,
        per_recipient_system(folder / "per-recipient", AGENTS) as per_recipient,
    ):
        systems: dict[str, System] = {"Compass": compass, "a task per recipient": per_recipient}
        seconds: dict[str, list[float]] = {name: [] for name in systems}
        for system in systems.values():
            await latencies(system, 10, PER_SECOND)  # Warms connections and plans.
        # In alternation, so that a slow spell of the machine falls on both.
        for number in range(1, ROUNDS + 1):
            print(f"round {number} of {ROUNDS}", flush=True)
            for name, system in systems.items():
                seconds[name] += await latencies(system, MESSAGES_PER_ROUND, PER_SECOND)
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, local_fleet(Path(folder, "compass")) as fleet:
        seconds = uvloop.run(measure(fleet.env, Path(folder)))
    print(f"\n{AGENTS} agents, a stream each, to the last receipt")
    for name, samples in seconds.items():
        median, p90 = statistics.median(samples), statistics.quantiles(samples, n=10)[-1]
        print(f"  {name:22} p50 {median * 1000:6.1f} ms   p90 {p90 * 1000:6.1f} ms")
    ours, theirs = map(statistics.median, seconds.values())
    target = {
        "name": "100 agents on a stream each: times sooner than a task per recipient, p50",
        "value": round(theirs / ours, 2),
        "target": TARGET,
        "met": theirs / ours >= TARGET,
    }
    print(json.dumps({"targets": [target]}))


if __name__ == "__main__":
    main()
