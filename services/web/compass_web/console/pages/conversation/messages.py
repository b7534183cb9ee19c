"""Messages wherever they are: search, answers and receipts."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass.v1 import oversight_pb2
from compass_client import InvalidArgument, NotFound, asks_of
from compass_web.console.mentions import read_mentions
from compass_web.console.visit import Visit, action, page

_RESULTS = 50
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


@dataclass(frozen=True)
class Receipts:
    message: pb.Message
    # Words, tone and how many.
    totals: list[tuple[str, str, int]]
    shown: list[tuple[str, str, oversight_pb2.Receipt]]
    more: int
    unresolved_mentions: list[str]


async def read_receipts(visit: Visit, message_id: str) -> Receipts:
    message, found = await asyncio.gather(
        visit.client.get_message(message_id), visit.client.get_receipts(message_id)
    )
    counts = Counter(each.state for each in found.receipts)
    by_name = sorted(found.receipts, key=lambda each: each.agent_handle)
    rows = [
        (*look, each) for state, look in _STATES.items() for each in by_name if each.state == state
    ]
    return Receipts(
        message,
        [(*look, counts[state]) for state, look in _STATES.items() if counts[state]],
        rows[:_RECEIPTS_SHOWN],
        len(rows[_RECEIPTS_SHOWN:]),
        list(found.unresolved_mentions),
    )


async def channels_of(visit: Visit, messages: Iterable[pb.Message]) -> dict[str, pb.Channel]:
    ids = {message.channel_id for message in messages}
    return {each.id: each for each in await asyncio.gather(*map(visit.client.get_channel, ids))}


async def _search(visit: Visit) -> Response:
    query, channel_id = visit.query("q"), visit.query("channel")
    within = await visit.client.get_channel(channel_id) if channel_id else None
    found = await visit.client.search(query, channel=channel_id, limit=_RESULTS) if query else []
    return visit.render(
        "search.html",
        query=query,
        within=within,
        found=found,
        is_cut=len(found) == _RESULTS,
        mentions=await read_mentions(visit.client, found),
        channels=await channels_of(visit, found),
    )


async def _answer(visit: Visit) -> Response:
    asks = asks_of(await visit.client.get_message(visit.path("id")))
    ask = next((each for each in asks if each.ask_id == visit.field("ask")), None)
    if ask is None:
        raise NotFound("The message no longer holds this ask. Reload the page.")
    answers = []
    for number, question in enumerate(ask.questions):
        chosen = visit.fields(f"option-{number}")
        # The SDK matches by label too, which would take option "2" for the one labelled "2".
        del question.options[:]
        question.options.extend(pb.AskOption(id=each, label=each) for each in chosen)
        answers.append([*chosen, visit.field(f"text-{number}").strip()])
    if not any(map(any, answers)):
        raise InvalidArgument("Nothing is answered yet. Choose an option or write an answer.")
    await visit.client.answer(ask, *answers)
    return visit.done("Answered.")


ROUTES = [page("/search", _search), action("/messages/{id}/answer", _answer)]
