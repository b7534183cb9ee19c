"""Serves Fetches. They read PostgreSQL in batches, and one that waits reads nothing until woken."""

import asyncio
import time
from contextlib import suppress

from compass.v1 import delivery_pb2 as pb
from compass_api.batching.batcher import Batcher
from compass_api.delivery.deliveries import deliveries_of, remaining_after
from compass_api.delivery.runtime import DeliveryRuntime
from compass_api.delivery.stream.frames import count_offer, is_traced, trace_offer
from compass_api.edge.keys import BAD_KEY
from compass_api.edge.permissions import authorise
from compass_api.node import Node
from compass_core.db.connection_shares import Priority
from compass_core.errors import Unauthenticated
from compass_core.store.delivery.fetch import Fetched, Request, fetch

_FETCHES_AT_ONCE = 100
# A key that has expired by this clock may not have by the database's.
_SOONEST_SECONDS = 0.5


class Polls:
    def __init__(self, node: Node, runtime: DeliveryRuntime) -> None:
        self._streams = node.streams
        self._database = node.database.at(Priority.DELIVERY, gives_way=True)
        self._runtime = runtime
        self._looks = Batcher(self._look_together, most=_FETCHES_AT_ONCE)

    async def serve(self, request: Request, wait_seconds: float) -> pb.FetchResponse:
        caller, deadline = request.caller, time.monotonic() + wait_seconds
        online_at = free_at = time.time()
        was_busy = False
        with self._runtime.fanout(caller.workspace_id).polling(caller) as woken:
            while True:
                woken.clear()
                fetched = await self._look(request)
                if fetched.cancelled_by:
                    return pb.FetchResponse(cancelled_by=fetched.cancelled_by)
                if was_busy:
                    free_at = time.time()
                if fetched.offer:
                    count_offer(caller.workspace_id, fetched.offer, 1, online_at, free_at)
                    if is_traced():
                        trace_offer(fetched.offer, [caller.id])
                if fetched.offer or fetched.pins:
                    return pb.FetchResponse(
                        deliveries=deliveries_of(fetched.offer, fetched.pins),
                        remaining=remaining_after(fetched.offer),
                    )
                was_busy = fetched.is_busy
                if not await self._wait_until_woken(woken, fetched, deadline):
                    return pb.FetchResponse()

    async def _wait_until_woken(self, woken: asyncio.Event, last: Fetched, deadline: float) -> bool:
        """False if the Fetch is over instead."""
        assert last.caller is not None
        left = deadline - time.monotonic()
        if left <= 0 or self._streams.draining:
            return False
        key_seconds = (last.caller.key_expires_at or float("inf")) - time.time()
        seconds = min(left, last.backoff_seconds or left, max(key_seconds, _SOONEST_SECONDS))
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await woken.wait()
        return (woken.is_set() or seconds < left) and not self._streams.draining

    async def _look(self, request: Request) -> Fetched:
        caller, fetched = request.caller, None
        while fetched is None:
            fetched = await self._looks.submit(caller.workspace_id, request, sender=caller.key_id)
        if fetched.caller is None:
            raise Unauthenticated(BAD_KEY)
        authorise(fetched.caller, "Fetch")
        return fetched

    async def _look_together(
        self, workspace_id: str, requests: list[Request]
    ) -> list[Fetched | None]:
        return await self._database.run(workspace_id, fetch, requests)
