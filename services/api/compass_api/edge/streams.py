"""Counts the node's open streams, and ends them when they must connect again."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from compass_api.observe import metrics
from compass_core.errors import ResourceExhausted, Unavailable

_DRAINING = "This API node is shutting down. Connect again."
_RESTARTED = "The database has been restarted or replaced. Connect again."
# Proxies commonly cut a stream after a silent minute. Fewer streams can afford more heartbeats.
_HEARTBEAT_SECONDS = 4, 40
_HEARTBEATS_A_SECOND = 50


class OpenStreams:
    def __init__(self, most: int) -> None:
        self.draining = False
        self._most = most
        # Each with whether it carries mail.
        self._open: dict[asyncio.Timeout, bool] = {}
        metrics.STREAMS.set_function(lambda: len(self._open))

    async def serve(self, stream: Callable[[], Awaitable[None]], *, of_mail: bool = False) -> None:
        self.refuse_if_draining()
        if len(self._open) >= self._most:
            raise ResourceExhausted(
                f"This API node has its limit of {self._most} streams. Put more agents on each "
                "stream, or add a node.",
                retry_after=5,
            )
        deadline = asyncio.timeout(None)
        try:
            async with deadline:
                self._open[deadline] = of_mail
                await stream()
        except TimeoutError:
            if not deadline.expired():
                raise
            raise Unavailable(_DRAINING if self.draining else _RESTARTED) from None
        finally:
            self._open.pop(deadline, None)

    def refuse_if_draining(self) -> None:
        if self.draining:
            raise Unavailable(_DRAINING)

    def next_heartbeat_seconds(self) -> float:
        least, most = _HEARTBEAT_SECONDS
        seconds = min(max(least, len(self._open) / _HEARTBEATS_A_SECOND), most)
        return seconds * random.uniform(0.7, 1)

    def drain(self) -> None:
        self.draining = True
        self.end_mail_streams()

    def end_mail_streams(self) -> None:
        """And while the node drains, the others too."""
        for deadline, of_mail in self._open.items():
            if (of_mail or self.draining) and not deadline.expired():
                deadline.reschedule(0)
