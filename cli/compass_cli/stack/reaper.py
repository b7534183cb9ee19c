"""Stops the children of a process that was killed before it could stop them itself.

This file is also the program that does so. It reads a pipe from its parent, which the kernel
closes however the parent ends. It imports only the standard library, so it starts at once.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

_GRACE_SECONDS = 5


class Reaper:
    def __init__(self, keep_open: Sequence[int] = ()) -> None:
        """The descriptors in `keep_open`, and so their locks, last until every child is gone."""
        reading, self._pipe = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__],
            stdin=reading,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=keep_open,
            start_new_session=True,
        )
        os.close(reading)

    def watch(self, pid: int, stop_signal: signal.Signals) -> None:
        self._tell(pid, stop_signal)

    def forget(self, pid: int) -> None:
        self._tell(pid, 0)

    def close(self) -> None:
        os.close(self._pipe)
        self._process.wait()

    def _tell(self, pid: int, stop_signal: int) -> None:
        with suppress(BrokenPipeError):  # Losing the safety net is no reason to stop the fleet.
            os.write(self._pipe, b"%d %d\n" % (pid, stop_signal))


def signal_group(leader: int, number: int) -> bool:
    """False if nothing is left of the process group."""
    try:
        os.killpg(leader, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _reap() -> None:
    told = {int(pid): int(number) for pid, number in map(str.split, sys.stdin)}
    left = [pid for pid, number in told.items() if number and signal_group(pid, number)]
    deadline = time.monotonic() + _GRACE_SECONDS
    while left and time.monotonic() < deadline:
        time.sleep(0.02)
        left = [pid for pid in left if signal_group(pid, 0)]
    for pid in left:
        signal_group(pid, signal.SIGKILL)


if __name__ == "__main__":
    _reap()
