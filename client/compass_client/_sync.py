"""The SDK for code that is not async. `make generate` writes its types, into `_sync.pyi`."""

import asyncio
import threading
from functools import cache, wraps
from typing import Any, Self

from compass_client._blocking import Blocking, Portal
from compass_client._client import Client
from compass_client._files import File
from compass_client._listen.agent import Agent
from compass_client._listen.turn import Turn


class SyncClient(Blocking, of=Client):
    """A `Client` whose methods block. Close it, or use `with`. Threads may share it."""

    @wraps(Client.__init__)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._target, self._portal = Client(*args, **kwargs), _background()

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


@cache
def _background() -> Portal:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="compass-client", daemon=True).start()
    return Portal(loop)
