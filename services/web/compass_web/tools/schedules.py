"""Reminders, and the posts that wait."""

from compass_client import InvalidArgument
from compass_web.tools.attachments import Attaching
from compass_web.tools.reading import shown
from compass_web.tools.results import Result, page, timestamp
from compass_web.tools.session import Session
from compass_web.tools.timing import Timed
from compass_web.tools.tool import Arguments, Name, Paged, Repeatable, tool

_SHOWN_CHARACTERS = 200


class RemindMe(Repeatable, Attaching, Timed):
    text: Name


async def remind_me(session: Session, given: RemindMe) -> Result:
    """Have this text come to you as mail later, even if you have stopped in between."""
    timing = {"cron": given.cron, "tz": given.time_zone} if given.cron else given.once()
    if not (timing or "delay_seconds" in given.model_fields_set):
        raise InvalidArgument("Say when, with `delaySeconds`, `at` or `cron`.")
    message = await session.client.remind(
        given.text,
        client_request_id=given.request_id,
        **timing or {"delay": 0},
        **given.attachments(),
    )
    return {"id": message.id, "dueAt": timestamp(message.at_unix_ms)}


async def list_scheduled(session: Session, given: Paged) -> Result:
    """List your reminders, delayed posts and schedules. `at` is when each is next due."""
    waiting = sorted(await session.client.list_scheduled(), key=lambda e: e.message.at_unix_ms)
    listed = [
        shown(
            each.message,
            most=_SHOWN_CHARACTERS,
            channelId=each.message.channel_id,
            cron=each.cron,
            timeZone=each.time_zone,
            notPostedBecause=each.refusal,
        )
        for each in waiting[given.offset : given.offset + given.limit]
    ]
    return page("scheduled", listed, given.offset, len(waiting))


class CancelScheduled(Arguments):
    id: Name


async def cancel_scheduled(session: Session, given: CancelScheduled) -> Result:
    """Cancel a reminder, a delayed post or a schedule."""
    await session.client.cancel_scheduled(given.id)
    return {"cancelled": given.id}


TOOLS = [
    tool(remind_me),
    tool(list_scheduled, read_only=True),
    tool(cancel_scheduled, destructive=True),
]
