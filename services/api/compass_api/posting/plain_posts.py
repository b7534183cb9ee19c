"""Commits a workspace's concurrent posts together."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from compass_api.batching.batcher import Batcher
from compass_api.posting.route_requests import RouteRequests
from compass_core.caller import Caller
from compass_core.db.connection_shares import Priority
from compass_core.db.database import AsyncDatabase
from compass_core.db.errors import Contention, Outage
from compass_core.settings import KIB
from compass_core.store.messages import posts
from compass_core.store.turns import finishing

# Storing and indexing this much text costs about what a whole short post does.
_BYTES_PER_WEIGHT = 8 * KIB
_MOST_BACKLOG = 5_000
# So that PostgreSQL stores one batch while the node answers and reads another. A key keeps to one.
_LANES = 2


class PlainPosts:
    def __init__(
        self,
        database: AsyncDatabase,
        route_requests: RouteRequests,
        on_settled: Callable[[str, list[str]], None],
    ) -> None:
        """`on_settled` is told a workspace, and agents whose mail has been acked by an answer."""
        self._on_settled = on_settled
        self._database = database.at(Priority.DELIVERY, gives_way=True)
        self._route_requests = route_requests
        self._batches = Batcher(self._commit, most=64)

    def post(self, caller: Caller, draft: posts.Draft) -> asyncio.Future[posts.Stored | None]:
        """None if it was not stored. Posting it alone then tells why, or opens its topic."""
        key_id = caller.key_id
        lane = caller.workspace_id, hash(key_id) % _LANES
        self._batches.refuse_backlog(lane, key_id, _MOST_BACKLOG, "posts")
        if self._batches.is_idle(lane):  # Or the task would come long before its post.
            self._route_requests.expect((caller.workspace_id, draft.channel_id))
            draft = replace(draft, is_expected=True)
        weight = 1 + draft.body.ByteSize() // _BYTES_PER_WEIGHT
        return self._batches.submit(lane, (caller, draft), weight=weight, sender=key_id)

    async def _commit(
        self, lane: tuple[str, int], batch: list[tuple[Caller, posts.Draft]]
    ) -> list[posts.Stored | None]:
        workspace_id, _ = lane
        try:
            answers, *settled = await self._database.commit_all(
                workspace_id, [posts.post_together(batch), *finishing.settling(batch)]
            )
        except (Outage, Contention):
            raise
        except Exception:
            return [None] * len(batch)  # One by one, the fault falls on its own post alone.
        stored: list[posts.Stored | None] = answers
        for message, _ in filter(None, stored):
            self._route_requests.add_patient((workspace_id, message.channel_id), [message.id])
        for agent_ids in settled:
            self._on_settled(workspace_id, agent_ids)
        return stored
