"""Times `compass hook` with no mail against a process that imports grpc and makes one call."""

import json
import os
import secrets
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from bench.report import Target, medians
from bench.stage import Stage

_WARM_UP_ROUNDS, _ROUNDS = 2, 30
# One turn, in order. Only the tool's hook runs many times in it, and so has a target.
_EVENTS = ("UserPromptSubmit", "PostToolBatch", "Stop")
_BARE = "grpc and one call"

# The least that such a process can be: it loads neither protobuf nor generated code.
_BARE_CALL = """
import os, grpc
channel = grpc.insecure_channel(os.environ["COMPASS_URL"], [("grpc.enable_http_proxy", 0)])
key = ("authorization", "Bearer " + os.environ["COMPASS_KEY"])
channel.unary_unary("/compass.v1.DeliveryService/Fetch")(b"", metadata=[key], timeout=10)
"""


async def run(stage: Stage) -> list[Target]:
    seconds = _measure(stage.fleet.env, stage.new_folder())
    p50 = stage.record(medians("A hook with no mail", seconds), in_chart=False)
    name = "The hook after a tool: p50 / a process with grpc and one call"
    return [p50.target(name, "PostToolBatch", [_BARE], 0.3)]


def _measure(fleet_env: Mapping[str, str], folder: Path) -> dict[str, list[float]]:
    """Times of the bare process, and of each hook that `compass connect` adds."""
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
    commands = {_BARE: [sys.executable, "-c", _BARE_CALL]}
    commands |= {event: shlex.split(hooks[event][0]["hooks"][0]["command"]) for event in _EVENTS}

    seconds: dict[str, list[float]] = defaultdict(list)
    # In alternation, so that a slow spell of the machine falls on all. The first rounds warm up.
    for _ in range(_WARM_UP_ROUNDS + _ROUNDS):
        for event, command in commands.items():
            sent = json.dumps({"hook_event_name": event, "session_id": "bench"})
            seconds[event].append(_seconds(command, sent, env))
    compass("connect", "claude-code", "--folder", str(project), "--undo")
    return {event: samples[_WARM_UP_ROUNDS:] for event, samples in seconds.items()}


def _seconds(command: list[str], stdin: str, env: Mapping[str, str]) -> float:
    began = time.perf_counter()
    result = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    # A hook that fails also exits 0, and sooner.
    if result.returncode or result.stdout or result.stderr:
        raise RuntimeError(f"{command[0]} failed: {result.stdout}{result.stderr}")
    return seconds
