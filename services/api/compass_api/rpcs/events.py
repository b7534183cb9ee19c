"""Events. Each subscriber reads the log at its own pace, so a slow one queues nothing."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import grpc

from compass.v1 import comms_pb2 as pb
from compass_api.edge.permissions import authorise
from compass_api.node import Node
from compass_api.rpc import Context
from compass_api.rpcs.event_heads import EventHeads, Head
from compass_core.caller import Caller
from compass_core.db.connection_shares import Semaphores
from compass_core.settings import MIB
from compass_core.store.base.access import Credential
from compass_core.store.oversight import event_feed

# For each workspace, whose subscribers must leave it a connection for its other calls.
_CONCURRENT_READS = 3
_HEARTBEAT_SECONDS = 3
_MOST_WAIT_SECONDS = 300
_FULL_RESPONSE_BYTES = MIB


class _Writer:
    def __init__(self, context: Context, epoch: int) -> None:
        self._context = context
        self._epoch = epoch
        # gRPC takes one write at a time.
        self._writing = asyncio.Lock()
        self._sent_at = time.monotonic()

    async def send(self, frame: pb.SubscribeCommsResponse) -> None:
        frame.instance_epoch = self._epoch
        frame.at_unix_ms = frame.at_unix_ms or int(time.time() * 1000)
        async with self._writing:
            await self._context.write(frame.SerializeToString())
        self._sent_at = time.monotonic()

    async def keep_beating(self) -> None:
        # gRPC raises these when the client has gone, and then cancels the call.
        with suppress(grpc.aio.BaseError, asyncio.InvalidStateError):
            while True:
                await asyncio.sleep(self._sent_at + _HEARTBEAT_SECONDS - time.monotonic())
                if time.monotonic() >= self._sent_at + _HEARTBEAT_SECONDS:
                    await self.send(pb.SubscribeCommsResponse(heartbeat=pb.CommsHeartbeat()))


def _fill(response: pb.WaitForEventsResponse, page: event_feed.EventPage, caller: Caller) -> int:
    """Returns the seq that it has reached."""
    size = 0
    for frame in page.frames(caller.id):
        frame.instance_epoch = response.instance_epoch
        response.events.append(frame)
        if (size := size + frame.ByteSize()) >= _FULL_RESPONSE_BYTES:
            return frame.seq
    return page.through


class EventServicer:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._heads = EventHeads(node.database)
        self._reads = Semaphores(_CONCURRENT_READS)

    async def SubscribeComms(
        self, request: pb.SubscribeCommsRequest, caller: Caller, context: Context
    ) -> None:
        await self._node.streams.serve(lambda: self._subscribe(request, caller, context))

    async def WaitForEvents(
        self, request: pb.WaitForEventsRequest, caller: Caller
    ) -> pb.WaitForEventsResponse:
        until = time.monotonic() + min(request.wait_ms / 1000, _MOST_WAIT_SECONDS)
        epoch, last = await self._catch_up(caller)
        response = pb.WaitForEventsResponse(since_seq=last, instance_epoch=epoch)
        if not (after := request.since_seq):
            return response
        if request.instance_epoch == epoch and after <= last:
            with self._heads.watching(caller.workspace_id) as head:
                head.advance(last)
                while page := await self._read_page(caller, after):
                    is_catching_up = after < page.through < last
                    response.since_seq = after = _fill(response, page, caller)
                    if response.events or (time.monotonic() >= until and not is_catching_up):
                        return response
                    await self._until_passed(caller, head, after, until)
            response.since_seq = (await self._catch_up(caller)).head
        response.resync_required = True
        return response

    async def _until_passed(self, caller: Caller, head: Head, after: int, until: float) -> None:
        """Returns when the log is worth another read, or the time is up."""
        while (left := until - time.monotonic()) > 0:
            self._heads.check()
            await head.passes(after, min(left, self._node.settings.timings.event_trust))
            await self._check_key(caller)
            if head.seq != after:
                return
            self._node.streams.refuse_if_draining()

    async def _catch_up(self, caller: Caller) -> event_feed.LogHead:
        async with self._reads[caller.workspace_id]:
            return await self._node.database.run(caller.workspace_id, event_feed.catch_up)

    async def _read_page(self, caller: Caller, after: int) -> event_feed.EventPage | None:
        async with self._reads[caller.workspace_id]:
            run = self._node.database.run
            return await run(caller.workspace_id, event_feed.read_page, caller, after)

    async def _subscribe(
        self, request: pb.SubscribeCommsRequest, caller: Caller, context: Context
    ) -> None:
        epoch, last = await self._catch_up(caller)
        writer = _Writer(context, epoch)
        if not request.since_seq:
            await writer.send(pb.SubscribeCommsResponse(snapshot_seq=last))
        # In a task of its own, so that a slow database does not silence it.
        beating = asyncio.create_task(writer.keep_beating()) if request.heartbeats else None
        after = request.since_seq or last
        try:
            if not request.since_seq or (request.instance_epoch == epoch and after <= last):
                with self._heads.watching(caller.workspace_id) as head:
                    head.advance(last)
                    await self._follow(caller, head, after, writer.send)
            await writer.send(pb.SubscribeCommsResponse(resync_required=pb.CommsResyncRequired()))
        finally:
            if beating is not None:
                beating.cancel()

    async def _follow(
        self,
        caller: Caller,
        head: Head,
        after: int,
        send: Callable[[pb.SubscribeCommsResponse], Awaitable[None]],
    ) -> None:
        """Send every later event. Returns only if the log no longer continues from there."""
        trust_seconds = self._node.settings.timings.event_trust
        while True:
            self._heads.check()
            # A head that stays behind the subscriber may have been rewound, which a read tells.
            if not await head.passes(after, trust_seconds) and head.seq == after:
                await self._check_key(caller)
                continue
            if (page := await self._read_page(caller, after)) is None:
                return
            # What a stalled subscriber has not taken by then is judged again.
            trusted_until = time.monotonic() + trust_seconds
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
        authorise(current, "SubscribeComms")
