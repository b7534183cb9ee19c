"""The stream of server-sent events that keeps a tab up to date.

It only names what changed, and the tab reads its page again. A tab does the same whenever it
connects, so there is no position to keep and nothing can be missed.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.responses import Response

from compass_client import CompassError, Event
from compass_web.console.visit import Visit, page

# A burst of events becomes one update.
_GATHER_SECONDS = 0.1
_PULSE_SECONDS = 5


def _subjects(event: Event) -> set[str]:
    """The event's kind, and the id of the channel or agent that it is about."""
    frame = event.frame
    return {
        event.kind,
        frame.message_posted.message.channel_id,
        frame.message_updated.message.channel_id,
        frame.topic_upserted.topic.channel_id,
        frame.channel_changed.channel.id,
        frame.account_changed.account.id,
        frame.agent_presence_changed.agent_account_id,
    } - {""}


async def _updates(visit: Visit) -> AsyncIterator[ServerSentEvent]:
    events: list[Event] = []
    arrived = asyncio.Event()

    async def follow() -> None:
        # The next pulse meets the same refusal, and ends the stream.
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
                await asyncio.wait_for(arrived.wait(), _PULSE_SECONDS)
            arrived.clear()
            batch, events[:] = events[:], []
            if not batch:
                # The SDK rides out an outage in silence, but the person should see it.
                await visit.client.whoami()
            subjects = {subject for event in batch for subject in _subjects(event)}
            yield ServerSentEvent(json.dumps({"changed": list(subjects)}))
            await asyncio.sleep(_GATHER_SECONDS)
    except CompassError:
        return
    finally:
        following.cancel()


async def _stream(visit: Visit) -> Response:
    return EventSourceResponse(_updates(visit))


ROUTES = [page("/events", _stream)]
