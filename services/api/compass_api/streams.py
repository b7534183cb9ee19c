"""Counts the node's open streams, and ends them when it shuts down."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from compass_api import metrics
from compass_core.errors import ResourceExhausted, Unavailable

_DRAINING = "This API node is shutting down. Connect again."
# Proxies commonly cut a stream after a silent minute. Fewer streams can afford more heartbeats.
_HEARTBEAT_SECONDS = 4, 40
_HEARTBEATS_A_SECOND = 50


class Streams:
    def __init__(self, most: int) -> None:
        self.draining = False
        self._most = most
        self._open: set[asyncio.Timeout] = set()
        metrics.STREAMS.set_function(lambda: len(self._open))

    async def serve(self, stream: Callable[[], Awaitable[None]]) -> None:
        if self.draining:
            raise Unavailable(_DRAINING)
        if len(self._open) >= self._most:
            raise ResourceExhausted(
                f"This API node has its limit of {self._most} streams. Put more agents on each "
                "stream, or add a node.",
                retry_after=5,
            )
        deadline = asyncio.timeout(None)
        try:
            async with deadline:
                self._open.add(deadline)
                await stream()
        except TimeoutError:
            if not deadline.expired():
                raise
            raise Unavailable(_DRAINING) from None
        finally:
            self._open.discard(deadline)

    def next_heartbeat_seconds(self) -> float:
        least, most = _HEARTBEAT_SECONDS
        seconds = min(max(least, len(self._open) / _HEARTBEATS_A_SECOND), most)
        return seconds * random.uniform(0.7, 1)

    def drain(self) -> None:
        self.draining = True
        for deadline in self._open:
            deadline.reschedule(0)
