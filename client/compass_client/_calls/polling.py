"""Mail for an agent that polls instead of listening."""

import time
from collections.abc import Iterable

from compass.v1 import delivery_pb2
from compass_client._calls.base import WaitCut, listed
from compass_client._calls.files import FileCalls
from compass_client._mail import Batch, fetched_batch, read_by
from compass_client._times import Span, span_ms

_MOST_REASON_CHARACTERS = 256


def storable(reason: str) -> str:
    """A reason is often an exception's text, which must not make its call fail too."""
    return reason[:_MOST_REASON_CHARACTERS].replace("\0", " ").encode(errors="replace").decode()


class PollingCalls(FileCalls):
    async def fetch(
        self,
        *,
        wait: float = 0,
        max_messages: int = 0,
        max_bytes: int = 0,
        max_jobs: int = 1,
        pins: bool = False,
    ) -> Batch:
        """The agent's mail, after waiting up to `wait` seconds for some. It consumes nothing."""
        request = delivery_pb2.FetchRequest(
            wait_ms=int(wait * 1_000),
            max_messages=max_messages,
            max_bytes=max_bytes,
            max_jobs=max_jobs,
            include_pins=pins,
        )
        deadline = time.monotonic() + wait
        while True:
            try:
                response = await self._call(self._connection.delivery.Fetch, request, wait=wait)
                return read_by(self, fetched_batch(response))
            except WaitCut:
                wait = max(deadline - time.monotonic(), 0)
                request.wait_ms = int(wait * 1_000)

    async def ack(self, message_ids: Iterable[str]) -> None:
        request = delivery_pb2.AckRequest(message_ids=listed(message_ids))
        await self._call(self._connection.delivery.Ack, request)

    async def reject(self, message_ids: Iterable[str], reason: str = "") -> None:
        """Park messages for the agent's owner. An ack does not undo it."""
        request = delivery_pb2.RejectRequest(
            message_ids=listed(message_ids), reason=storable(reason)
        )
        await self._call(self._connection.delivery.Reject, request)

    async def snooze(self, message_ids: Iterable[str], seconds: Span) -> None:
        """Have messages come again later. It spends no attempt, and an ack undoes it."""
        request = delivery_pb2.SnoozeRequest(
            message_ids=listed(message_ids), delay_ms=span_ms(seconds, "seconds")
        )
        await self._call(self._connection.delivery.Snooze, request)

    async def begin_turn(
        self, message_ids: Iterable[str] = (), *, lease_seconds: int = 0, turn_id: str = ""
    ) -> str:
        """Open a turn that takes these messages and return its id, or renew `turn_id`."""
        request = delivery_pb2.BeginTurnRequest(
            turn_id=turn_id, lease_seconds=lease_seconds, message_ids=listed(message_ids)
        )
        return (await self._call(self._connection.delivery.BeginTurn, request)).turn_id

    async def end_turn(
        self, turn_id: str, *, ack: Iterable[str] = (), failed: bool = False, reason: str = ""
    ) -> None:
        request = delivery_pb2.EndTurnRequest(
            turn_id=turn_id, ack_message_ids=listed(ack), failed=failed, reason=storable(reason)
        )
        await self._call(self._connection.delivery.EndTurn, request)
