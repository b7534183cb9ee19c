"""Lets a crowd of calls come in before any of it is served.

gRPC hands over calls in the order of their arrival, one in each round of the event loop. While the
first of a crowd are served those rounds are long, and a neighbour's call waits behind all of it.
"""

import asyncio
import time

_GLANCE_SECONDS = 0.02
# Calls that come more slowly than this, in a glance, are not queuing up.
_CROWD = 20
_MOST_GLANCES = 50


class Crowd:
    def __init__(self) -> None:
        self._counted_since = 0.0
        self._count = 0
        self._coming_in: asyncio.Task[None] | None = None

    async def join(self) -> None:
        """Returns at once, unless this call is one of a crowd, and then within about a second."""
        if self._coming_in is None and time.monotonic() - self._counted_since > _GLANCE_SECONDS:
            self._counted_since, self._count = time.monotonic(), 0
        self._count += 1
        if self._count > _CROWD:
            self._coming_in = self._coming_in or asyncio.create_task(self._let_in())
        if self._coming_in is not None:
            await asyncio.shield(self._coming_in)

    async def _let_in(self) -> None:
        for _ in range(_MOST_GLANCES):
            self._count = 0
            await asyncio.sleep(_GLANCE_SECONDS)
            if self._count <= _CROWD:
                break
        self._coming_in = None
