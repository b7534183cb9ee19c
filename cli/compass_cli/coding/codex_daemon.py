"""What Codex's hooks do not tell, and its daemon does: a session was opened, or has failed."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from websockets import WebSocketException
from websockets.sync.client import ClientConnection, unix_connect

from compass_cli.coding.windows import is_within

_PATIENCE_SECONDS = 5
_FAILURES = OSError, WebSocketException


class Thread(NamedTuple):
    id: str
    is_working: bool
    has_failed: bool


def threads_in(project: str) -> list[Thread] | None:
    """The sessions that the daemon has loaded there, the oldest first. None with no daemon."""
    try:
        with _connected() as daemon:
            loaded = _loaded(daemon)
            threads = [_call(daemon, "thread/read", threadId=each).get("thread") for each in loaded]
    except _FAILURES:
        return None
    return [
        Thread(each["id"], (status := each["status"]["type"]) == "active", status == "systemError")
        for each in threads
        # The others are its own helpers, and child agents.
        if each
        and not (each.get("ephemeral") or each.get("parentThreadId"))
        and is_within(each["cwd"], project)
    ]


class Openings:
    """From a thread of its own, tells of each session that the daemon loads."""

    def __init__(self, on_opening: Callable[[str], None]) -> None:
        self._stack = ExitStack()
        self._thread = threading.Thread(target=self._watch, args=[on_opening], daemon=True)
        with suppress(*_FAILURES):
            self._daemon = self._stack.enter_context(_connected())
            self._loaded = set(_loaded(self._daemon))
            self._thread.start()

    @property
    def is_watching(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        """Tells first of what it has already heard."""
        self._stack.close()
        if self.is_watching:
            self._thread.join()

    def _watch(self, on_opening: Callable[[str], None]) -> None:
        with suppress(*_FAILURES):
            for message in self._daemon:
                match json.loads(message):
                    # A session that is resumed is unloaded first, if it was still there.
                    case {"params": {"threadId": str(id), "status": {"type": "notLoaded"}}}:
                        self._loaded.discard(id)
                    case {"method": "thread/started", "params": {"thread": {"id": str(id)}}} | {
                        "method": "thread/status/changed",
                        "params": {"threadId": str(id)},
                    } if id not in self._loaded:
                        self._loaded.add(id)
                        on_opening(id)


@contextmanager
def _connected() -> Iterator[ClientConnection]:
    home = os.environ.get("CODEX_HOME") or Path.home() / ".codex"
    socket = Path(home, "app-server-control", "app-server-control.sock")
    with unix_connect(str(socket), compression=None, open_timeout=_PATIENCE_SECONDS) as daemon:
        _call(daemon, "initialize", clientInfo={"name": "compass", "version": "1"})
        yield daemon


def _loaded(daemon: ClientConnection) -> list[str]:
    """The ids sort by age."""
    return sorted(_call(daemon, "thread/loaded/list").get("data", ()))


def _call(daemon: ClientConnection, method: str, **params: object) -> Any:
    daemon.send(json.dumps({"id": method, "method": method, "params": params}))
    while (answer := json.loads(daemon.recv(_PATIENCE_SECONDS))).get("id") != method:
        pass
    return answer.get("result", {})
