"""Commits a workspace's concurrent posts together."""

import asyncio
from collections import Counter

from compass.v1.comms_pb2 import Message
from compass_api.batching.batcher import Batcher
from compass_api.posting.batch_windows import BatchWindows
from compass_core.caller import Caller
from compass_core.db.connection_shares import Priority
from compass_core.db.database import AsyncDatabase, OnQueued
from compass_core.db.errors import Contention, Outage
from compass_core.rules.mentions import may_mention
from compass_core.settings import KIB
from compass_core.store.messages import posts

# Storing and indexing this much text costs about what a whole short post does.
_BYTES_PER_WEIGHT = 8 * KIB
_MOST_BACKLOG = 5_000


class PlainPosts:
    def __init__(
        self, database: AsyncDatabase, request_routing: OnQueued, windows: BatchWindows
    ) -> None:
        self._database = database.at(Priority.DELIVERY, gives_way=True)
        self._request_routing = request_routing
        self._windows = windows
        self._batches = Batcher(self._commit, most=64, most_rest=0.02)

    def post(self, caller: Caller, draft: posts.Draft) -> asyncio.Future[Message | None]:
        """None if it was not stored. Posting it alone then tells why, or opens its topic."""
        workspace_id, key_id = caller.workspace_id, caller.key_id
        self._batches.refuse_backlog(workspace_id, key_id, _MOST_BACKLOG, "posts")
        weight = 1 + draft.body.ByteSize() // _BYTES_PER_WEIGHT
        return self._batches.submit(workspace_id, (caller, draft), weight=weight, sender=key_id)

    async def _commit(
        self, workspace_id: str, batch: list[tuple[Caller, posts.Draft]]
    ) -> list[Message | None]:
        try:
            messages = await self._database.commit(workspace_id, posts.post_together(batch))
        except (Outage, Contention):
            raise
        except Exception:
            return [None] * len(batch)  # One by one, the fault falls on its own post alone.
        patient = Counter[str]()
        for message in filter(None, messages):
            # A steer waits for no window.
            if any(may_mention(block.text) for block in message.blocks):
                self._request_routing(workspace_id, message.channel_id)
            else:
                patient[message.channel_id] += 1
        for channel_id, count in patient.items():
            self._windows.posted((workspace_id, channel_id), count)
        return messages
