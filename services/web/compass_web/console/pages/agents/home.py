"""The inbox: what is waiting for the person."""

import asyncio

from starlette.responses import Response

from compass_web.console.mentions import read_mentions
from compass_web.console.pages.conversation.messages import channels_of
from compass_web.console.visit import Visit, page

_SHOWN = 30


async def _inbox(visit: Visit) -> Response:
    asks, parked = await asyncio.gather(visit.client.list_asks(), visit.client.list_parked())
    asks = [each for each in asks if each.author_account_id != visit.me.id]
    return visit.render(
        "home.html",
        asks=asks[:_SHOWN],
        ask_count=len(asks),
        parked=parked[:_SHOWN],
        parked_count=len(parked),
        mentions=await read_mentions(visit.client, asks[:_SHOWN]),
        channels=await channels_of(visit, asks[:_SHOWN]),
    )


ROUTES = [page("/", _inbox)]
