"""Asks the workers to route, without ever holding up the event loop or failing a post."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from compass_core.broker import Broker


class RouteRequests:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="route-requests")
        # A set, so a stalled broker costs one entry for each channel, not for each post.
        self._waiting: set[tuple[str, str]] = set()
        self._sending: asyncio.Task[None] | None = None

    def add(self, workspace_id: str, channel_id: str) -> None:
        """Call after the post has committed."""
        self._waiting.add((workspace_id, channel_id))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send())

    async def finish(self) -> None:
        if self._sending is not None:
            await self._sending

    async def _send(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            channels, self._waiting = self._waiting, set()
            await loop.run_in_executor(self._thread, self._broker.request_routing, channels)
