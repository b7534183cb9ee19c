"""The SDK for code that is not async. `make generate` writes its types, into `_sync.pyi`."""

import asyncio
import logging
import os
import sys
import threading
from functools import wraps
from typing import Any, Self

from compass_client._blocking import Blocking, Portal
from compass_client._client import Client
from compass_client._errors import CompassError
from compass_client._files import File
from compass_client._listen.agent import Agent
from compass_client._listen.turn import Turn


class SyncClient(Blocking, of=Client):
    """A `Client` whose methods block. Close it, or use `with`. Threads may share it."""

    @wraps(Client.__init__)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._target, self._portal = Client(*args, **kwargs), Portal(_BACKGROUND.loop)

    def close(self) -> None:
        # By then the loop's thread has stopped.
        if not sys.is_finalizing():
            self._portal.call(self._target.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class SyncTurn(Blocking, of=Turn):
    """The `Turn` of a plain `def` handler. Once it is cancelled, its methods raise that."""


class SyncAgent(Blocking, of=Agent):
    pass


class SyncFile(Blocking, of=File):
    pass


class _Background:
    """The loop of all SyncClients. It starts with the first call, so a fork may precede that."""

    def __init__(self) -> None:
        self._starting = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._process_id = 0

    def loop(self) -> asyncio.AbstractEventLoop:
        if self._process_id not in (0, os.getpid()) or sys.is_finalizing():
            raise CompassError(
                "This process is exiting, or was forked after a call, which gRPC does not survive. "
                "Make no call before a fork, or start processes by `spawn`."
            )
        with self._starting:
            if self._loop is None:
                logging.getLogger("asyncio").addFilter(_is_no_lost_race)
                self._loop, self._process_id = asyncio.new_event_loop(), os.getpid()
                threading.Thread(target=self._loop.run_forever, name="compass", daemon=True).start()
            return self._loop


def _is_no_lost_race(record: logging.LogRecord) -> bool:
    """gRPC wakes every loop for each event. One takes it, and the others log that it has gone."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, BlockingIOError) and "PollerCompletionQueue" in str(record.msg))


_BACKGROUND = _Background()
