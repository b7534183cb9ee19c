"""Traces and digests."""

from compass.v1 import review_pb2 as pb
from compass_client._calls.base import Calls
from compass_client._calls.messages import MessageRef, message_id
from compass_client._times import Moment, Span, since_ms


class ReviewCalls(Calls):
    async def get_trace(self, message: MessageRef) -> pb.GetTraceResponse:
        """A message and all that it caused, as far as you may read that."""
        request = pb.GetTraceRequest(message_id=message_id(message))
        return await self._call(self._connection.review.GetTrace, request)

    async def get_digest(self, *, since: Span | Moment | None = None) -> pb.GetDigestResponse:
        """What your agents did, and what waits for you. `since` is a datetime, or how long ago."""
        request = pb.GetDigestRequest(since_unix_ms=since_ms(since))
        return await self._call(self._connection.review.GetDigest, request)
