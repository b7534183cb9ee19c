"""Following a workspace's events across outages."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass

import grpc

from compass.v1 import comms_pb2
from compass_client._calls.accounts import AccountCalls
from compass_client._connection import Outage
from compass_client._errors import InvalidArgument, Unavailable, error_of_call


@dataclass(frozen=True, slots=True)
class Event:
    # `ready`, `resync_required`, or the field of `frame` that is set, such as `message_posted`.
    kind: str
    # Where to resume after this event.
    seq: int
    epoch: int
    frame: comms_pb2.SubscribeCommsResponse


class EventCalls(AccountCalls):
    async def events(self, *, since_seq: int = 0, epoch: int = 0) -> AsyncGenerator[Event, None]:
        """Every change that the caller may see, in order. It reconnects for as long as it takes.

        Without arguments it yields `ready` and then live events, and replays nothing. With the
        `seq` and `epoch` of an earlier event, it yields all that came after that one. Where that
        is impossible it yields `resync_required`: read the lists again, then carry on.
        """
        if since_seq and not epoch:
            raise InvalidArgument("A seq needs the epoch that came with it. Give both.")
        # Unlike an outage later on, a wrong address is reported.
        await self.whoami()
        connection = self._connection
        missed, outage = False, Outage()
        while True:
            call = connection.comms.SubscribeComms(
                comms_pb2.SubscribeCommsRequest(
                    since_seq=since_seq, instance_epoch=epoch, heartbeats=True
                ),
                metadata=self._credentials.metadata(),
            )
            try:
                async for frame in call:
                    outage = Outage()
                    kind: str | None = frame.WhichOneof("payload")
                    if kind == "heartbeat":
                        continue
                    if kind == "resync_required":
                        # Told once the new stream is open, so that lists read then leave no gap.
                        missed, since_seq = True, 0
                        break
                    if frame.seq:
                        since_seq = frame.seq
                        # Without a kind, it is of one that is newer than this SDK.
                        if kind:
                            yield Event(kind, since_seq, epoch, frame)
                        continue
                    # The server cannot replay from seq 0, so any event since then was missed.
                    missed |= (frame.instance_epoch, frame.snapshot_seq) != (epoch, 0)
                    kind = "ready" if not epoch else "resync_required" if missed else None
                    missed, since_seq, epoch = False, frame.snapshot_seq, frame.instance_epoch
                    if kind:
                        yield Event(kind, since_seq, epoch, frame)
            except grpc.aio.AioRpcError as failure:
                error = error_of_call(failure, connection.endpoint.url)
                if not isinstance(error, Unavailable):
                    raise error from None
                outage.report(error)
            finally:
                call.cancel()
            await asyncio.sleep(outage.next_delay())
