"""What the composer sends: a post, a reply or a request, now or later, with data and files."""

import asyncio
from datetime import UTC, datetime
from urllib.parse import urlencode

from starlette.responses import JSONResponse, Response

from compass.spans import seconds_in
from compass.v1 import comms_pb2 as pb
from compass_client import InvalidArgument
from compass_web.console.names import kind_of, read_names
from compass_web.console.pages.moments import has_passed
from compass_web.console.visit import Visit, action, go_to, page

_MOST_WARNED_OF = 5
# Each takes one of a message's blocks.
_MOST_FILES = 64
_NOT_FOR_REQUESTS = {
    "reply_to": "be a reply",
    "topic": "name a topic",
    "delay": "be sent later",
    "at": "be sent later",
    "expires": "have a second deadline",
}


async def _mentionable(visit: Visit) -> Response:
    channel, names = await asyncio.gather(
        visit.client.get_channel(visit.path("id")), read_names(visit)
    )
    members = [each for each in names.members(channel) if each.id != visit.me.id]
    choices = [(names.of(each), each.agent.role or kind_of(each)) for each in members]
    return JSONResponse([*choices, ("agents", "every agent here")])


def _span(visit: Visit, field: str) -> float | None:
    typed = visit.field(field).strip()
    try:
        return seconds_in(typed) if typed else None
    except ValueError as error:
        raise InvalidArgument(str(error)) from None


def _moment(visit: Visit) -> datetime | None:
    """The field is in the browser's time zone, so the browser also gives it in UTC."""
    if not visit.field("at"):
        return None
    try:
        moment = datetime.fromisoformat(visit.field("at_utc")).replace(tzinfo=UTC)
    except ValueError:
        raise InvalidArgument("That is no time. Choose a day and a time of day.") from None
    if has_passed(moment):
        raise InvalidArgument("That time has passed. Choose a later one, or clear it.")
    return moment


async def _blocks(visit: Visit) -> list[pb.MessageBlock]:
    text, data = visit.field("text"), visit.field("data").strip()
    blocks = [pb.MessageBlock(text=text)] if text.strip() else []
    if data:
        # As it was typed, for the API to check. Parsing it here could round a number.
        blocks.append(pb.MessageBlock(data_json=data))
    for upload in visit.uploads("files"):
        # A browser escapes the quotes of a name, and not its percent signs.
        name = (upload.filename or "").replace("%22", '"')
        blocks.append(await visit.client.upload_file(name, upload.file))
    if not blocks:
        raise InvalidArgument("The message is empty. Write something first.")
    return blocks


async def _request(visit: Visit, timeout: float) -> Response:
    for field, words in _NOT_FOR_REQUESTS.items():
        if visit.field(field).strip():
            raise InvalidArgument(f"A request cannot {words}. Clear one of the two.")
    message = await visit.client.post_request(
        visit.path("id"), await _blocks(visit), timeout=timeout, key=visit.request_id
    )
    return _posted(visit, message)


async def _post(visit: Visit) -> Response:
    if (timeout := _span(visit, "timeout")) is not None:
        return await _request(visit, timeout)
    delay, at, expires_in = _span(visit, "delay"), _moment(visit), _span(visit, "expires")
    reply_to, named = visit.field("reply_to"), visit.field("topic").strip()
    message = await visit.client.post(
        visit.path("id"),
        await _blocks(visit),
        # The open topic goes by its id, which outlasts a new name.
        topic="" if reply_to else named or visit.field("topic_id"),
        create_topic=bool(named),
        reply_to=reply_to,
        delay=delay,
        at=at,
        expires_in=expires_in,
        client_request_id=visit.request_id,
    )
    if delay is not None or at:
        return visit.done("Scheduled. Until it is posted, it is listed under Schedules.")
    return _posted(visit, message)


def _posted(visit: Visit, message: pb.Message) -> Response:
    response = visit.done()
    if (mentions := message.unresolved_mentions[:_MOST_WARNED_OF]) and not message.is_job:
        response = visit.warn(
            f"Posted, but @{', @'.join(mentions)} steered nobody. Each must name one agent that is "
            "in this channel."
        )
    elif mentions:
        response = visit.warn("Posted. A job goes to any free worker, whomever it mentions.")
    open_id = visit.field("topic_id")
    if open_id and (visit.field("topic").strip() or message.topic_id != open_id):
        response.headers.update(to_topic(message.topic_id).headers)
    return response


def to_topic(topic_id: str) -> Response:
    """Of the page that sent the form, which may be a channel's or an agent's."""
    return go_to(f"?{urlencode({'topic': topic_id})}")


ROUTES = [
    page("/channels/{id}/mentionable", _mentionable),
    action("/channels/{id}/messages", _post, files=_MOST_FILES),
]
