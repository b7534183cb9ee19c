"""One run of a user's program, which can be ended with all that it started."""

import asyncio
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress

_MOST_OUTPUT_MIB = 8
_GRACE_SECONDS = 5
_POLL_SECONDS = 0.02
# Something that it left running may hold its output open for ever.
_DRAIN_SECONDS = 1


class ProgramFailed(Exception):
    """Its text completes "The command ..."."""


class CannotStart(OSError):
    """The system would not start the program."""


class _Watcher(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = bytearray()
        self.overflowed = False
        self.exited = asyncio.Event()
        self.exited_or_overflowed = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self.overflowed or len(self.output) + len(data) > _MOST_OUTPUT_MIB * 2**20:
            self.overflowed = True
            self.exited_or_overflowed.set()
        else:
            self.output += data

    def process_exited(self) -> None:
        self.exited.set()
        self.exited_or_overflowed.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_program(
    command: Sequence[str],
    stdin: bytes,
    env: Mapping[str, str],
    *,
    timeout: float | None,
    capture: bool,
) -> bytes:
    """Return its output, if captured. A run that fails or is cancelled leaves no process behind."""
    starting = asyncio.create_task(_start(command, stdin, env, capture))
    try:
        # Cancelled half way, asyncio would kill the program alone, and not its children.
        process, watcher = await asyncio.shield(starting)
        await _until_success(process, watcher, timeout)
    except BaseException:
        process, watcher = await starting
        with closing(process):
            await end_group(process.get_pid())
            await watcher.exited.wait()
        raise
    process.close()
    return bytes(watcher.output)


async def _start(
    command: Sequence[str], stdin: bytes, env: Mapping[str, str], capture: bool
) -> tuple[asyncio.SubprocessTransport, _Watcher]:
    # A file and not a pipe, so that it does not matter when the program reads, or whether.
    with tempfile.TemporaryFile() as input_file:
        input_file.write(stdin)
        input_file.seek(0)
        try:
            return await asyncio.get_running_loop().subprocess_exec(
                _Watcher,
                *command,
                stdin=input_file,
                stdout=subprocess.PIPE if capture else None,
                stderr=None,
                env=env,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotStart(error.errno, error.strerror) from None


async def _until_success(
    process: asyncio.SubprocessTransport, watcher: _Watcher, timeout: float | None
) -> None:
    if not await _within(timeout, watcher.exited_or_overflowed):
        raise ProgramFailed(f"ran past its timeout of {timeout} s")
    if not watcher.overflowed:
        await _within(_DRAIN_SECONDS, watcher.drained)
    if watcher.overflowed:
        raise ProgramFailed(f"printed more than the {_MOST_OUTPUT_MIB} MiB that a reply may have")
    if status := process.get_returncode():
        raise ProgramFailed(
            f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
        )


async def end_group(group: int) -> None:
    try:
        _signal(group, signal.SIGTERM)
        # For the whole group: a wrapper script dies at once, while its child tidies up.
        give_up_at = time.monotonic() + _GRACE_SECONDS
        while _signal(group, 0) and time.monotonic() < give_up_at:
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        _signal(group, signal.SIGKILL)


def _signal(group: int, number: int) -> bool:
    """Whether any process was there."""
    # macOS says "not permitted" of a group that has only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False


async def _within(seconds: float | None, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
