"""Asking an agent, and waiting for its answer."""

import asyncio

from pydantic import Field

from compass.names import has_sign
from compass.v1.comms_pb2 import Channel, Message
from compass.v1.request_pb2 import REQUEST_STATE_WAITING
from compass_client import Client, NotFound, text_of
from compass_web.tools.attachments import Attaching
from compass_web.tools.messages import WHOLE_MESSAGE_CHARACTERS, Text
from compass_web.tools.reading import shown
from compass_web.tools.results import Result, compact
from compass_web.tools.session import Session
from compass_web.tools.tool import LONGEST_WAIT_SECONDS, Name, Repeatable, tool


class RequestAnswer(Repeatable, Attaching):
    to: Name = Field(description="An agent's `name` or `owner/name`, or `#queue`.")
    text: Text
    timeout_seconds: float = Field(300, gt=0, description="After this it is no longer handed over.")
    wait: bool = Field(
        True, description="To ask several at once, send each with false, then repeat each call."
    )


async def request_answer(session: Session, given: RequestAnswer) -> Result:
    """Ask an agent, and wait for its answer. `state` is answered, failed, expired or waiting."""
    client = session.client
    request = await client.post_request(
        await _channel(client, given.to),
        given.text,
        timeout=given.timeout_seconds,
        key=given.request_id,
        **given.attachments(),
    )
    outcome = await _outcome(client, request, given.wait) or {
        "id": request.id,
        "state": "waiting",
        "requestId": given.request_id,
        "hint": "Repeat the call with this requestId for its result. An answer that no call takes "
        "comes as mail, but a failure does not.",
    }
    if text_of(request) != given.text:
        outcome["hint"] = (
            "Nothing was sent: this is about the earlier request with this requestId, which had "
            "other words. A new request needs a new requestId."
        )
    return outcome


async def _channel(client: Client, to: str) -> Channel:
    try:
        return await (client.get_channel if has_sign(to) else client.open_dm)(to)
    except NotFound as error:
        raise NotFound(f"{error} A queue is asked as `#name`.") from None


async def _outcome(client: Client, request: Message, wait: bool) -> Result | None:
    if not wait:
        progress = await client.list_progress([request])
        if any(each.request == REQUEST_STATE_WAITING for each in progress):
            return None
    try:
        async with asyncio.timeout(LONGEST_WAIT_SECONDS):
            result = await client.result_of(request)
    except TimeoutError:
        return None
    if result.message and result.message.id:
        return {
            "state": result.state,
            "answer": shown(result.message, most=WHOLE_MESSAGE_CHARACTERS),
        }
    return compact(state=result.state, reason=result.text)


TOOLS = [tool(request_answer)]
