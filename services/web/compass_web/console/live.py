"""The stream of server-sent events that keeps a tab up to date.

It carries the sidebar's changes. For the page it only names what changed, and the tab reads the
page again. Each connection begins with all of both, so no position is kept and nothing is missed.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.responses import Response

from compass_client import CompassError, Event, asks_of
from compass_web.console.sidebar import Sidebar
from compass_web.console.visit import Visit, page

# A burst of events becomes one update.
_GATHER_SECONDS = 0.1


def _subjects(event: Event) -> set[str]:
    """The event's kind, the id of the channel or agent that it is about, and `ask` if of one."""
    frame = event.frame
    has_ask = asks_of(frame.message_posted.message) or asks_of(frame.message_updated.message)
    return {
        event.kind,
        "ask" if has_ask else "",
        frame.message_posted.message.channel_id,
        frame.message_updated.message.channel_id,
        frame.topic_upserted.topic.channel_id,
        frame.channel_changed.channel.id,
        frame.account_changed.account.id,
        frame.agent_presence_changed.agent_account_id,
    } - {""}


async def _updates(visit: Visit) -> AsyncIterator[ServerSentEvent]:
    sidebar = Sidebar(visit.client, visit.me.id)
    events: list[Event] = []
    arrived = asyncio.Event()

    async def follow() -> None:
        # A refusal ends the stream, and the tab learns why when it reads its page.
        with suppress(CompassError):
            async with aclosing(visit.client.events()) as stream:
                async for event in stream:
                    events.append(event)
                    arrived.set()
        arrived.set()

    following = asyncio.create_task(follow())
    try:
        while not following.done():
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), sidebar.seconds_until_due)
            arrived.clear()
            batch, events[:] = events[:], []
            # The SDK's events ride out an outage in silence. The sidebar's reads fail, and show it.
            update = await sidebar.update(batch)
            posts = [event.frame.message_posted.message for event in batch]
            posted = {each.channel_id for each in posts if each.author_account_id != visit.me.id}
            changed = {subject for event in batch for subject in _subjects(event)}
            # A page that shows an agent must not lag behind its row.
            update |= {"changed": [*changed, *update["hindered"]], "posted": list(posted - {""})}
            yield ServerSentEvent(json.dumps(update, separators=(",", ":")))
            await asyncio.sleep(_GATHER_SECONDS)
    except CompassError:
        return
    finally:
        following.cancel()


async def _stream(visit: Visit) -> Response:
    return EventSourceResponse(_updates(visit))


ROUTES = [page("/events", _stream)]
