"""The posts that wait for their time: once, or again and again."""

import asyncio
from datetime import datetime

from starlette.responses import Response

from compass.names import has_sign
from compass.v1 import comms_pb2 as pb
from compass.zones import zone_named
from compass_client import InvalidArgument, NotFound
from compass_web.console.names import read_names
from compass_web.console.pages.channel_titles import read_titles
from compass_web.console.pages.moments import has_passed
from compass_web.console.pages.paging import sheet
from compass_web.console.visit import Visit, action, page


async def _list(visit: Visit) -> Response:
    waiting, names = await asyncio.gather(visit.client.list_scheduled(), read_names(visit))
    waiting.sort(key=lambda each: (each.message.at_unix_ms, each.message.id))
    shown = sheet(visit, waiting)
    return visit.render(
        "channels/schedules.html",
        sheet=shown,
        names=names,
        titles=await read_titles(visit, names, (each.message.channel_id for each in shown.rows)),
    )


async def _destination(visit: Visit) -> pb.Channel:
    """A channel, the home of one's own agent, or the DM with anybody else."""
    if not (typed := visit.field("to").strip()):
        raise InvalidArgument("The post goes nowhere. Name a #channel, an @agent or a @person.")
    account = None if has_sign(typed) else (await read_names(visit)).find(typed)
    if account is None:
        return await visit.client.get_channel(typed)
    if account.agent.owner_user_id == visit.me.id:
        return await visit.client.get_channel(account.agent.home_channel_id)
    return await visit.client.open_dm(typed)


def _moment(visit: Visit) -> datetime:
    try:
        zone = zone_named(visit.field("zone"))
    except ValueError as error:
        raise InvalidArgument(str(error)) from None
    try:
        moment = datetime.fromisoformat(visit.field("at")).replace(tzinfo=zone)
    except ValueError:
        raise InvalidArgument("The post has no time. Choose a day and a time of day.") from None
    if has_passed(moment):
        raise InvalidArgument(f"That time has passed in {zone}. Choose a later one.")
    return moment


async def _add(visit: Visit) -> Response:
    text, topic = visit.field("text"), visit.field("topic").strip()
    if not text.strip():
        raise InvalidArgument("The message is empty. Write something first.")
    if visit.field("when") == "cron":
        await visit.client.add_schedule(
            await _destination(visit),
            text,
            cron=visit.field("cron"),
            tz=visit.field("zone"),
            topic=topic,
            create_topic=bool(topic),
            client_request_id=visit.request_id,
        )
    else:
        at = _moment(visit)
        await visit.client.post(
            await _destination(visit),
            text,
            at=at,
            topic=topic,
            create_topic=bool(topic),
            client_request_id=visit.request_id,
        )
    return visit.done("Scheduled.")


async def _cancel(visit: Visit) -> Response:
    try:
        await visit.client.cancel_scheduled(visit.path("id"))
    except NotFound:
        return visit.warn("It no longer waits: it was cancelled or posted already.")
    return visit.done("Cancelled.")


ROUTES = [
    page("/schedules", _list),
    action("/schedules", _add),
    action("/schedules/{id}/cancel", _cancel),
]
