"""Where a message stands with each of its recipients."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from compass.v1 import comms_pb2 as pb
from compass.v1 import oversight_pb2
from compass.v1.delivery_pb2 import DELIVERY_KIND_STEER
from compass_web.console.statuses import read_hindered
from compass_web.console.visit import Visit

_RECEIPTS_SHOWN = 100
# Each state's words and tone, with those that want attention first.
_STATES = {
    oversight_pb2.RECEIPT_STATE_PARKED: ("parked", "danger"),
    oversight_pb2.RECEIPT_STATE_PAUSED: ("paused", "warn"),
    oversight_pb2.RECEIPT_STATE_OFFLINE: ("offline", "warn"),
    oversight_pb2.RECEIPT_STATE_WAITING_TO_ROUTE: ("not routed yet", ""),
    oversight_pb2.RECEIPT_STATE_KEPT_UNTIL_TURN_END: ("after its turn", ""),
    oversight_pb2.RECEIPT_STATE_QUEUED: ("queued", ""),
    oversight_pb2.RECEIPT_STATE_OFFERED: ("handed over", "accent"),
    oversight_pb2.RECEIPT_STATE_DISCARDED: ("discarded", ""),
    oversight_pb2.RECEIPT_STATE_EXPIRED: ("expired", ""),
    oversight_pb2.RECEIPT_STATE_SNOOZED: ("snoozed", ""),
    oversight_pb2.RECEIPT_STATE_KEPT_FOR_NEXT_TURN: ("kept for next turn", ""),
    oversight_pb2.RECEIPT_STATE_ACKED: ("acked", "ok"),
}
# The agent's status says more than these do.
_BROAD_STATES = oversight_pb2.RECEIPT_STATE_PAUSED, oversight_pb2.RECEIPT_STATE_OFFLINE


@dataclass(frozen=True)
class Receipts:
    message: pb.Message
    # Words, tone and how many.
    totals: list[tuple[str, str, int]]
    shown: list[tuple[str, str, oversight_pb2.Receipt]]
    more: int
    unresolved_mentions: list[str]
    steered_ids: set[str]
    # What has become of it, if it is a job.
    job: str


async def read_receipts(visit: Visit, message_id: str) -> Receipts:
    message, found, hindered = await asyncio.gather(
        visit.client.get_message(message_id),
        visit.client.get_receipts(message_id),
        read_hindered(visit.client),
    )

    def look(receipt: oversight_pb2.Receipt) -> tuple[str, str]:
        if found.paused and receipt.state == oversight_pb2.RECEIPT_STATE_PAUSED:
            return "held", "warn"
        status = hindered.get(receipt.agent_account_id)
        if status and status.gets_no_mail and receipt.state in _BROAD_STATES:
            return status.label, status.tone
        return _STATES[receipt.state]

    by_name = sorted(found.receipts, key=lambda each: each.agent_handle)
    rows = [(*look(each), each) for state in _STATES for each in by_name if each.state == state]
    counts = Counter((words, tone) for words, tone, _ in rows)
    return Receipts(
        message,
        [(words, tone, count) for (words, tone), count in counts.items()],
        rows[:_RECEIPTS_SHOWN],
        len(rows[_RECEIPTS_SHOWN:]),
        list(found.unresolved_mentions),
        {each.agent_account_id for each in found.receipts if each.kind == DELIVERY_KIND_STEER},
        found.job,
    )
