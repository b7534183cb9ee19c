"""SubscribeComms. Each subscriber reads the log at its own pace, so a slow one queues nothing."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from compass.v1 import comms_pb2 as pb
from compass_api.event_heads import EventHeads, Head
from compass_api.node import Node
from compass_api.permissions import PERMISSIONS, authorise
from compass_api.rpc import Context
from compass_core.caller import Caller
from compass_core.store import event_feed
from compass_core.store.access import Credential

# Subscribers must leave database connections free for posts and acks.
_CONCURRENT_READS = 3
_KEY_CHECK_SECONDS = 0.5
# What a stalled subscriber has not taken by then is judged again.
_PAGE_TRUST_SECONDS = 0.5


class EventServicer:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._heads = EventHeads(node.database)
        self._reads = asyncio.Semaphore(_CONCURRENT_READS)

    async def SubscribeComms(
        self, request: pb.SubscribeCommsRequest, caller: Caller, context: Context
    ) -> None:
        await self._node.streams.serve(lambda: self._subscribe(request, caller, context))

    async def _subscribe(
        self, request: pb.SubscribeCommsRequest, caller: Caller, context: Context
    ) -> None:
        async with self._reads:
            epoch, last = await self._node.database.run(caller.workspace_id, event_feed.catch_up)

        async def send(frame: pb.SubscribeCommsResponse) -> None:
            frame.instance_epoch = epoch
            frame.at_unix_ms = frame.at_unix_ms or int(time.time() * 1000)
            await context.write(frame.SerializeToString())

        if not request.since_seq:
            await send(pb.SubscribeCommsResponse(snapshot_seq=last))
        if not request.since_seq or (request.instance_epoch == epoch and request.since_seq <= last):
            with self._heads.watching(caller.workspace_id) as head:
                head.advance(last)
                await self._follow(caller, head, request.since_seq or last, send)
        await send(pb.SubscribeCommsResponse(resync_required=pb.CommsResyncRequired()))

    async def _follow(
        self,
        caller: Caller,
        head: Head,
        after: int,
        send: Callable[[pb.SubscribeCommsResponse], Awaitable[None]],
    ) -> None:
        """Send every later event. Returns only if the log no longer has the next one."""
        while True:
            self._heads.check()
            if not await head.passes(after, _KEY_CHECK_SECONDS):
                await self._check_key(caller)
                continue
            async with self._reads:
                page = await self._node.database.run(
                    caller.workspace_id, event_feed.read_page, caller, after
                )
            if page is None:
                return
            trusted_until = time.monotonic() + _PAGE_TRUST_SECONDS
            await self._check_key(caller)
            for frame in page.frames(caller.id):
                await send(frame)
                after = frame.seq
                if time.monotonic() > trusted_until:
                    break
            else:
                after = page.through

    async def _check_key(self, caller: Caller) -> None:
        current = await self._node.authenticator.cached(Credential.of(caller))
        authorise(current, PERMISSIONS["SubscribeComms"], "SubscribeComms")
