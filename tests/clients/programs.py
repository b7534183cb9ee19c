"""The real programs, each with an empty environment, a fresh home and a dummy key."""

import fcntl
import json
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.clients.model import PATIENCE_SECONDS
from tests.support.waiting import wait_until

MODULES = Path(sys.prefix, "clients", "node_modules")
_KEY = "dummy-key-00000000000000000000"
_CLAUDE_SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
)
_CODEX_CONFIG = """
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
analytics.enabled = false
[model_providers.mock]
name = "mock"
base_url = "{}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
"""


class Computer:
    """A user's home, with a project in it and every program pointed at the model."""

    def __init__(self, folder, model):
        self.home, self.project = folder / "home", folder / "home" / "project"
        self.project.mkdir(parents=True)
        (folder / "tmp").mkdir()
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "PATH": f"{MODULES / '.bin'}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": _KEY,
            **dict.fromkeys(_CLAUDE_SWITCHES, "1"),
            "ENABLE_TOOL_SEARCH": "false",
            "MOCK_KEY": _KEY,
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_API_KEY": _KEY,
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }
        self.write(".codex/config.toml", _CODEX_CONFIG.format(model.url))
        approved = {"customApiKeyResponses": {"approved": [_KEY[-20:]]}}
        self.write(".claude.json", json.dumps({"hasCompletedOnboarding": True, **approved}))
        gemini = {
            "security": {
                "auth": {"selectedType": "gemini-api-key"},
                "folderTrust": {"enabled": False},
            },
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "gemini-2.5-flash"},
        }
        self.write(".gemini/settings.json", json.dumps(gemini))
        opencode = {
            "model": "anthropic/claude-sonnet-4-5",
            "provider": {"anthropic": {"options": {"baseURL": f"{model.url}/v1"}}},
            "permission": {"bash": "ask"},
        }
        self.write(".config/opencode/opencode.json", json.dumps(opencode))
        self.windows = []
        self.run("git", "init", "--quiet")

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def run(self, *command, **env):
        done = self.start(*command, stdout=subprocess.PIPE, **env)
        output, _ = done.communicate(timeout=PATIENCE_SECONDS)
        assert done.returncode == 0
        return output

    def start(self, *command, stdout=None, **env):
        return subprocess.Popen(
            command,
            cwd=self.project,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            text=True,
            start_new_session=True,
        )

    def last_opened(self):
        """The Codex session that Compass last saw being opened."""
        (file,) = self.home.rglob("windows.json")
        with file.open() as text:
            fcntl.flock(text, fcntl.LOCK_SH)
            return list(json.load(text))[-1]

    def wait_for_hooks(self):
        for file in self.home.glob(".local/share/compass/connections/*/sessions/*"):
            with file.open() as held:
                fcntl.flock(held, fcntl.LOCK_SH)

    def processes(self):
        """All that were started here, daemons too. No other has this home."""
        for each in psutil.process_iter():
            with suppress(psutil.Error):
                if each.environ().get("HOME") == str(self.home):
                    yield each

    def kill_all(self):
        def is_clear():
            found = list(self.processes())
            for each in found:
                with suppress(psutil.Error):
                    each.kill()
            return not found

        wait_until(is_clear)


def _is_marked(line):
    return line.lstrip().startswith(("\u276f", "\u203a"))


class Window:
    """A program in a terminal."""

    def __init__(self, computer, *command):
        self._computer = computer
        self._socket = str(computer.home / f"tmux{len(computer.windows)}")
        computer.windows.append(self)
        self._tmux("new-session", "-d", "-x", "200", "-y", "60", shlex.join(command))

    def _tmux(self, *arguments):
        command = "tmux", "-f", "/dev/null", "-S", self._socket, *arguments
        return self._computer.start(*command, stdout=subprocess.PIPE).communicate()[0]

    @property
    def screen(self):
        """Empty once the program has gone."""
        return self._tmux("capture-pane", "-p")

    def wait_for(self, *texts):
        """Returns the first of them that shows."""

        def shown():
            screen = self.screen
            return next((each for each in texts if each in screen), None)

        return wait_until(shown, timeout=PATIENCE_SECONDS)

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def enter(self, text):
        self.press("-l", text)
        self.wait_for(text)

        def is_taken():
            """An Enter that follows other keys closely passes for part of a paste."""
            self.press("Enter")
            with suppress(AssertionError):
                return wait_until(lambda: text not in self._input_line(), timeout=1)

        wait_until(is_taken, timeout=PATIENCE_SECONDS)

    def quit(self):
        self.enter("/quit")
        wait_until(lambda: not self.screen, timeout=PATIENCE_SECONDS)

    def _input_line(self):
        return next(filter(_is_marked, reversed(self.screen.splitlines())), "")

    def choose(self, option):
        """In a dialog. It ignores keys in its first moments, so they are repeated."""

        def is_done():
            lines = self.screen.splitlines()
            wanted = [n for n, line in enumerate(lines) if option in line]
            marked = [n for n, line in enumerate(lines) if _is_marked(line)]
            if wanted and marked:
                self.press("Enter" if wanted[0] in marked else "Down")
                with suppress(AssertionError):
                    wait_until(lambda: self.screen.splitlines() != lines, timeout=2)
            return not wanted

        self.wait_for(option)
        wait_until(is_done, timeout=PATIENCE_SECONDS)
