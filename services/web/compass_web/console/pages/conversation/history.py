"""The stretch of a channel's history that a page shows."""

from contextlib import suppress
from dataclasses import dataclass

from compass.v1 import comms_pb2 as pb
from compass_client import Client, NotFound
from compass_web.console.visit import Visit

_PAGE = 50
# Every live update renders the whole stretch. Beyond this, its far end is let go.
_MOST = 400
_CONTEXT = 5


@dataclass(frozen=True)
class History:
    # Oldest first.
    messages: list[pb.Message]
    has_earlier: bool
    has_later: bool
    # The message that the address points at. None if it is not here.
    linked_id: str | None


async def find_message(client: Client, message_id: str) -> pb.Message | None:
    with suppress(NotFound):
        return await client.get_message(message_id)
    return None


async def read_history(visit: Visit, channel: pb.Channel, topic_id: str) -> History:
    """The latest page, or the one `at` a message, however old.

    A page that is being read says what it needs next: the `latest`, or all `from` one message on.
    That may be only so many as are `shown`, and may `grow` by an earlier or a later page.
    """

    async def read(limit: int, before: str = "", after: str = "") -> list[pb.Message]:
        found = await visit.client.list_messages(
            channel, limit=limit, topic=topic_id, before=before, after=after
        )
        return found[::-1]

    async def find(message_id: str) -> pb.Message | None:
        found = await find_message(visit.client, message_id) if message_id else None
        if not found or found.channel_id != channel.id or topic_id not in ("", found.topic_id):
            return None
        # History has the original, and not the copy that carried an edit.
        return await find(found.edited_message_id) or found

    linked = await find(visit.query("at"))
    linked_id, grow = linked and linked.id, visit.query("grow")
    if anchor := await find(visit.query("from")):
        shown = visit.query("shown")[:9]
        back = _PAGE * (grow == "earlier")
        on = min(int(shown), _MOST) if shown.isdecimal() else _MOST
        on = min(on, _MOST - back) + _PAGE * (grow == "later")
    elif anchor := None if visit.query("latest") else linked:
        back, on = _CONTEXT, _PAGE - _CONTEXT
    else:
        latest = await read(_PAGE + 1)
        return History(latest[-_PAGE:], len(latest) > _PAGE, False, linked_id)

    later = [anchor, *await read(on or 1, after=anchor.id)]
    back = max(back, _PAGE - len(later))
    earlier = await read(back + 1, before=anchor.id)
    stretch = earlier[max(len(earlier) - back, 0) :] + later[:on]
    has_earlier = len(earlier) > back or len(stretch) > _MOST
    return History(stretch[-_MOST:], has_earlier, len(later) > on, linked_id)
