"""Messages wherever they are: search, answers and redaction."""

import asyncio
from collections.abc import Iterable

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass_client import InvalidArgument, NotFound, asks_of
from compass_web.console.mentions import read_mentions
from compass_web.console.names import read_names
from compass_web.console.visit import Visit, action, page

_RESULTS = 50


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
        names=await read_names(visit),
        found=found,
        is_cut=len(found) == _RESULTS,
        mentions=await read_mentions(visit.client, found),
        channels=await channels_of(visit, found),
    )


def _given(visit: Visit, number: int, question: pb.AskQuestion) -> tuple[list[str], str]:
    """The options chosen, and the text. A single choice is the one or the other."""
    chosen = list(filter(None, visit.fields(f"option-{number}")))
    is_chosen_over = chosen and not question.allow_multiple
    return chosen, "" if is_chosen_over else visit.field(f"text-{number}").strip()


async def _answer(visit: Visit) -> Response:
    asks = asks_of(await visit.client.get_message(visit.path("id")))
    ask = next((each for each in asks if each.ask_id == visit.field("ask")), None)
    if ask is None:
        raise NotFound("The message no longer holds this ask. Reload the page.")
    given = [_given(visit, *each) for each in enumerate(ask.questions)]
    if not any(map(any, given)):
        raise InvalidArgument("Nothing is answered yet. Choose an option or write an answer.")
    is_repeat = given == [(list(e.chosen_option_ids), e.custom_text) for e in ask.questions]
    if not is_repeat:
        for question, (chosen, _) in zip(ask.questions, given, strict=True):
            # The SDK matches by label too, which would take option "2" for the one labelled "2".
            del question.options[:]
            question.options.extend(pb.AskOption(id=each, label=each) for each in chosen)
        await visit.client.answer(ask, *([*chosen, text] for chosen, text in given))
    return visit.done("Answered.")


async def _redact(visit: Visit) -> Response:
    outcome = await visit.client.redact(visit.path("id"))
    return visit.render("conversation/redacted.html", outcome=outcome)


ROUTES = [
    page("/search", _search),
    action("/messages/{id}/answer", _answer),
    action("/messages/{id}/redact", _redact),
]
