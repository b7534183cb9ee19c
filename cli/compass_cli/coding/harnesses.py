"""What each coding agent's project settings need, and how ours are told from the user's."""

import os
import shlex
import shutil
import sysconfig
from typing import Any, NamedTuple

WAIT_SECONDS = 24 * 3_600
_HOOK_SECONDS = 10

Entry = dict[str, Any]


class Harness(NamedTuple):
    name: str
    title: str
    hooks_file: str
    servers_file: str
    servers_key: str
    events: tuple[str, ...]
    # After these the session may be idle.
    idle_events: tuple[str, ...]
    waiter_options: Entry
    next_step: str

    def hooks(self, connection: str, *, wake: bool) -> dict[str, list[Entry]]:
        hook = _command("hook", "--connection", connection) | {"timeout": _HOOK_SECONDS}
        waiter = _command("wait", "--wake", self.name, "--connection", connection)
        return {
            event: [hook, waiter | self.waiter_options]
            if wake and event in self.idle_events
            else [hook]
            for event in self.events
        }


CLAUDE_CODE = Harness(
    "claude-code",
    "Claude Code",
    ".claude/settings.json",
    ".mcp.json",
    "mcpServers",
    ("SessionStart", "UserPromptSubmit", "PostToolBatch", "Stop", "StopFailure"),
    ("SessionStart", "Stop", "StopFailure"),
    {
        "asyncRewake": True,
        "timeout": WAIT_SECONDS + _HOOK_SECONDS,
        # Otherwise the model and the user are told of a hook's error.
        "rewakeMessage": "Mail has arrived through Compass:",
        "rewakeSummary": "Compass mail",
    },
    "Start Claude Code there, and approve the MCP server `compass`.",
)
CODEX = Harness(
    "codex",
    "Codex",
    ".codex/hooks.json",
    ".codex/config.toml",
    "mcp_servers",
    ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"),
    ("SessionStart", "Stop"),
    {"timeout": _HOOK_SECONDS},
    "Start Codex there, and trust the new hooks in /hooks: until then it skips them.",
)
HARNESSES = {each.name: each for each in (CLAUDE_CODE, CODEX)}


def server(connection: str) -> Entry:
    return {"command": _program(), "args": ["connect", "mcp", "--connection", connection]}


def is_our_server(entry: object) -> bool:
    match entry:
        case {"args": ["connect", "mcp", "--connection", _]}:
            return True
    return False


def is_our_hook(entry: object) -> bool:
    if not (isinstance(entry, dict) and isinstance(entry.get("command"), str)):
        return False
    try:
        words = shlex.split(entry["command"])
    except ValueError:
        return False
    match words:
        case [program, "hook" | "wait", *_, "--connection", _]:
            return os.path.basename(program) == "compass"
    return False


def _command(*arguments: str) -> Entry:
    return {"type": "command", "command": shlex.join([_program(), *arguments])}


def _program() -> str:
    """In full, because a harness is seldom started with this environment on its PATH."""
    places = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    found = shutil.which("compass", path=places)
    return os.path.abspath(found) if found else "compass"
