"""One long-running child process, with its own process group and log file."""

import os
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from compass_cli.stack.reaper import Reaper, signal_group
from compass_core.errors import StartupError

# Generous, because PostgreSQL may have a crash to recover from.
_START_SECONDS = 90
_STOP_SECONDS = 10
_LOG_TAIL_BYTES = 64 * 1024


class Child(ABC):
    stop_signal = signal.SIGTERM

    def __init__(
        self, name: str, argv: Sequence[str], env: Mapping[str, str], logs: Path, reaper: Reaper
    ) -> None:
        self.name = name
        self.log_file = logs / f"{name}.log"
        self._argv = argv
        self._env = env
        self._reaper = reaper
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._status = 0

    @abstractmethod
    def is_ready(self) -> bool: ...

    @property
    def pid(self) -> int:
        assert self._process is not None, f"{self.name} is not running"
        return self._process.pid

    def is_running(self) -> bool:
        if self._process is not None and self._process.poll() is not None:
            self.kill()  # Whatever it forked must not outlive it.
        return self._process is not None

    def launch(self) -> None:
        """Start it without waiting, so that several can start at once."""
        assert not self.is_running(), f"{self.name} is already running"
        with self.log_file.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                self._argv,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C then reaches only the parent, which stops its children in order.
                start_new_session=True,
            )
        self._reaper.watch(self.pid, self.stop_signal)

    def wait_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self.is_ready():
            if not self.is_running():
                raise StartupError(f"{self.name} did not start: {self.why_ended()}")
            if time.monotonic() > deadline:
                raise StartupError(
                    f"{self.name} was not ready after {_START_SECONDS} s. See {self.log_file}."
                )
            time.sleep(0.02)

    def start(self) -> None:
        self.launch()
        self.wait_ready()

    def stop(self) -> None:
        stop_together([self])

    def kill(self) -> None:
        if self._process is not None:
            signal_group(self.pid, signal.SIGKILL)
            self._status = self._process.wait()
            self._reaper.forget(self.pid)
            self._process = None

    def why_ended(self) -> str:
        cause = (
            f"it was ended by signal {-self._status}" if self._status < 0 else self._last_words()
        )
        return f"{cause} (log: {self.log_file})"

    def _ask_to_stop(self) -> None:
        if self.is_running():
            os.kill(self.pid, self.stop_signal)

    def _kill_at(self, deadline: float) -> None:
        if self._process is not None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(deadline - time.monotonic())
            self.kill()

    def _last_words(self) -> str:
        lines = []
        with suppress(OSError), self.log_file.open("rb") as log:
            log.seek(max(self._log_start, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            lines = log.read().decode(errors="replace").strip().splitlines()
        # PostgreSQL follows the cause with hints and a farewell.
        lines = [line for line in lines if "FATAL" in line] or lines
        # Python draws a frame around a group of exceptions.
        lines = [words for line in lines if (words := line.lstrip(" |+-"))]
        return lines[-1].removeprefix("Error: ") if lines else "it exited without a word"


def start_together(children: Sequence[Child]) -> None:
    for child in children:
        child.launch()
    for child in children:
        child.wait_ready()


def stop_together(children: Iterable[Child]) -> None:
    """Ask them all to stop, and kill those that take too long."""
    children = list(children)
    for child in children:
        child._ask_to_stop()
    deadline = time.monotonic() + _STOP_SECONDS
    for child in children:
        child._kill_at(deadline)
