"""Asking an agent, and waiting for its answer."""

import asyncio

from pydantic import Field

from compass.names import has_sign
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
    terms = {"timeout": given.timeout_seconds, "key": given.request_id, **given.attachments()}
    waiting = {
        "state": "waiting",
        "requestId": given.request_id,
        "hint": "Repeat the call with this requestId and wait: true. Or the answer comes as mail.",
    }
    if not given.wait:
        channel = await (client.get_channel if has_sign(given.to) else client.open_dm)(given.to)
        return {"id": (await client.post_request(channel, given.text, **terms)).id, **waiting}
    try:
        async with asyncio.timeout(LONGEST_WAIT_SECONDS):
            result = await client.request(given.to, given.text, **terms)
    except TimeoutError:
        return waiting
    if result.message and result.message.id:
        return {
            "state": result.state,
            "answer": shown(result.message, most=WHOLE_MESSAGE_CHARACTERS),
        }
    return compact(state=result.state, reason=result.text)


TOOLS = [tool(request_answer)]
