"""The stretch of a channel's history that a page shows."""

from dataclasses import dataclass

from compass.v1 import comms_pb2 as pb
from compass_web.console.visit import Visit

_PAGE = 50
# Every live update renders the whole stretch. Beyond this, history goes on in a new page.
_MOST = 400
_CONTEXT = 5


@dataclass(frozen=True)
class History:
    # Oldest first.
    messages: list[pb.Message]
    has_earlier: bool
    has_later: bool

    @property
    def can_grow(self) -> bool:
        return len(self.messages) + _PAGE <= _MOST


async def read_history(visit: Visit, channel: pb.Channel, topic_id: str) -> History:
    """The latest page, or that `before` a message.

    It reaches back to the message that the reader has scrolled up `from`, or a page `earlier`
    than that. A link points `at` a message, however old.
    """

    async def read(limit: int, before: str) -> list[pb.Message]:
        return await visit.client.list_messages(channel, limit=limit, topic=topic_id, before=before)

    before, linked_id = visit.query("before"), visit.query("at")
    oldest_id = visit.query("from") or linked_id
    margin = _PAGE if visit.query("earlier") else 0 if visit.query("from") else _CONTEXT
    found = await read(_PAGE + 1, before)
    wanted, has_later = _PAGE, bool(before)
    if oldest_id and len(found) > _PAGE:
        if oldest_id not in [each.id for each in found[: _PAGE - margin]]:
            found += await read(_MOST - _PAGE, found[-1].id)
        ids = [each.id for each in found]
        if linked_id and linked_id not in ids:
            linked = await visit.client.get_message(linked_id)
            found, has_later = [linked, *await read(_MOST, linked.id)], True
            ids = [each.id for each in found]
        reach = ids.index(oldest_id) + 1 + margin if oldest_id in ids else _MOST
        wanted = min(max(reach, _PAGE), _MOST)
    return History(found[:wanted][::-1], len(found) > wanted, has_later)
