"""Commits a workspace's concurrent posts together."""

import asyncio
from collections import Counter

from compass.v1.comms_pb2 import Message
from compass_api.batcher import Batcher
from compass_api.node import Node
from compass_core.caller import Caller
from compass_core.database import OUTAGES
from compass_core.store import posts


class PlainPosts:
    def __init__(self, node: Node) -> None:
        self._database = node.database
        self._route_requests = node.route_requests
        self._windows = node.batch_windows
        self._batches = Batcher(self._commit, most=64, most_rest=0.02)

    def post(self, caller: Caller, draft: posts.Draft) -> asyncio.Future[Message | None]:
        """None if it was not stored. Posting it alone then tells why, or opens its topic."""
        return self._batches.submit(caller.workspace_id, (caller, draft))

    async def _commit(
        self, workspace_id: str, batch: list[tuple[Caller, posts.Draft]]
    ) -> list[Message | None]:
        try:
            messages = await self._database.commit(workspace_id, posts.post_together(batch))
        except OUTAGES:
            raise
        except Exception:
            return [None] * len(batch)  # One by one, the fault falls on its own post alone.
        patient = Counter[str]()
        for message in filter(None, messages):
            if any("@" in block.text for block in message.blocks):  # A steer waits for no window.
                self._route_requests.add(workspace_id, message.channel_id)
            else:
                patient[message.channel_id] += 1
        for channel_id, count in patient.items():
            self._windows.posted((workspace_id, channel_id), count)
        return messages
