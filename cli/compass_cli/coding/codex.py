"""What Codex's hooks do not tell: which of its sessions have a window, and which have failed."""

import json
import os
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from compass_cli.coding.session import State

_PATIENCE_SECONDS = 5
# Its processes that show no session.
_HELPERS = {"app-server", "queue", "sandbox"}
# The start of a process is known only so well.
_SLACK_SECONDS = 2


class Thread(NamedTuple):
    id: str
    created_at: float
    has_failed: bool


def windows_in(project: str, started_by: float = float("inf")) -> list[int]:
    found = []
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if process.info["name"] != "codex" or _HELPERS & set((words := process.cmdline())[1:2]):
                continue
            chosen = next((b for a, b in pairwise(words) if a in ("-C", "--cd")), "")
            is_here = _is_within(Path(process.cwd(), chosen), project)
            if is_here and process.create_time() <= started_by + _SLACK_SECONDS:
                found.append(process.pid)
    return found


def note_typing(state: State, project: str) -> None:
    """Its window is open now. With none to be found it is an editor's, which cannot be watched."""
    now_open = windows_in(project)
    state.windows = [each for each in state.windows or () if each in now_open] or now_open or None


def note_sighting(state: State, thread: Thread, project: str) -> bool:
    """Whether it is a session that has just been opened, and has run no hook."""
    if state.windows is not None or state.renewed_at:
        return False
    state.windows = windows_in(project, thread.created_at)
    return state.is_open


def threads_in(project: str) -> list[Thread] | None:
    """The sessions that the daemon has loaded there, the last used first. None with no daemon."""
    from websockets import WebSocketException
    from websockets.sync.client import unix_connect

    home = os.environ.get("CODEX_HOME") or Path.home() / ".codex"
    socket, ids = Path(home, "app-server-control", "app-server-control.sock"), count()
    try:
        with unix_connect(str(socket), compression=None, open_timeout=_PATIENCE_SECONDS) as daemon:

            def call(method: str, **params: object) -> Any:
                daemon.send(
                    json.dumps({"id": (sent := next(ids)), "method": method, "params": params})
                )
                while (answer := json.loads(daemon.recv(_PATIENCE_SECONDS))).get("id") != sent:
                    pass
                return answer.get("result", {})

            call("initialize", clientInfo={"name": "compass", "version": "1"})
            loaded = call("thread/loaded/list").get("data", ())
            threads = [call("thread/read", threadId=each).get("thread") for each in loaded]
    except (OSError, WebSocketException):
        return None
    return [
        Thread(each["id"], each["createdAt"], each["status"]["type"] == "systemError")
        for each in sorted(filter(None, threads), key=lambda each: -each["updatedAt"])
        # The others are its own helpers, and child agents.
        if not (each.get("ephemeral") or each.get("parentThreadId"))
        and _is_within(Path(each["cwd"]), project)
    ]


def _is_within(folder: Path, project: str) -> bool:
    return folder.resolve().is_relative_to(Path(project).resolve())
