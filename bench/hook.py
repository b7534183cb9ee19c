"""Times `compass hook` with no mail against a process that imports grpc and makes one call."""

import json
import os
import resource
import secrets
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from compass_cli.stack import local_fleet

ROUNDS = 30
TARGET = 1.5
# One turn, in order. Only the tool's hook runs many times in it, and so has a target.
EVENTS = ("UserPromptSubmit", "PostToolBatch", "Stop")
BARE = "grpc and one call"

# The least that such a process can be: it loads neither protobuf nor generated code.
_BARE_CALL = """
import os, grpc
channel = grpc.insecure_channel(os.environ["COMPASS_URL"], [("grpc.enable_http_proxy", 0)])
key = ("authorization", "Bearer " + os.environ["COMPASS_KEY"])
channel.unary_unary("/compass.v1.DeliveryService/Fetch")(b"", metadata=[key], timeout=10)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def measure(fleet_env: Mapping[str, str], folder: Path, rounds: int = ROUNDS) -> dict[str, Cost]:
    """The median cost of the bare process, and of each hook that `compass connect` adds."""
    project = folder / "project"
    project.mkdir(parents=True)
    env = {**os.environ, **fleet_env, "XDG_DATA_HOME": str(folder / "data")}
    # Both get compiled modules, as they would from any installation.
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    env["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")

    def compass(*arguments: str) -> str:
        command = [sys.executable, "-m", "compass_cli", *arguments]
        return subprocess.check_output(command, env=env, text=True, stderr=subprocess.DEVNULL)

    name = f"coder-{secrets.token_hex(4)}"
    compass("agent", "create", name)
    env["COMPASS_KEY"] = compass("key", "create", name).strip()
    compass("connect", "claude-code", "--folder", str(project))
    hooks = json.loads((project / ".claude/settings.json").read_text())["hooks"]
    commands = {BARE: [sys.executable, "-c", _BARE_CALL]}
    commands |= {event: shlex.split(hooks[event][0]["hooks"][0]["command"]) for event in EVENTS}

    costs: dict[str, list[Cost]] = defaultdict(list)
    # In alternation, so that a slow spell of the machine falls on all. The first round warms up.
    for _ in range(1 + rounds):
        for event, command in commands.items():
            sent = json.dumps({"hook_event_name": event, "session_id": "bench"})
            costs[event].append(_cost(command, sent, env))
    return {
        event: Cost(*map(statistics.median, zip(*samples[1:], strict=True)))
        for event, samples in costs.items()
    }


def _cost(command: list[str], stdin: str, env: Mapping[str, str]) -> Cost:
    began, cpu_before = time.perf_counter(), _cpu_of_children()
    result = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True)
    cost = Cost(time.perf_counter() - began, _cpu_of_children() - cpu_before)
    # A hook that fails also exits 0, and sooner.
    if result.returncode or result.stdout or result.stderr:
        raise RuntimeError(f"{command[0]} failed: {result.stdout}{result.stderr}")
    return cost


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def report(costs: Mapping[str, Cost]) -> dict[str, object]:
    print("compass hook with no mail, p50")
    bare = costs[BARE]
    for name, cost in costs.items():
        print(
            f"  {name:22} {cost.seconds * 1000:6.1f} ms ({cost.seconds / bare.seconds:.2f}x)"
            f"   CPU {cost.cpu_seconds * 1000:6.1f} ms ({cost.cpu_seconds / bare.cpu_seconds:.2f}x)"
        )
    ratio = costs["PostToolBatch"].seconds / bare.seconds
    return {
        "name": "the hook after a tool, with no mail: times a process with grpc and one call, p50",
        "value": round(ratio, 2),
        "target": TARGET,
        "met": ratio <= TARGET,
    }


def run(folder: Path) -> list[dict[str, object]]:
    folder.mkdir()
    with local_fleet(folder / "compass") as fleet:
        return [report(measure(fleet.env, folder))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({"targets": run(Path(scratch, "hook"))}))
