"""Asking an agent, and waiting for its answer."""

import asyncio

from pydantic import Field

from compass_web.tools.attachments import Attaching
from compass_web.tools.messages import LONGEST_WAIT_SECONDS, WHOLE_MESSAGE_CHARACTERS, Text
from compass_web.tools.reading import shown
from compass_web.tools.results import Result, compact
from compass_web.tools.session import Session
from compass_web.tools.tool import Name, Repeatable, tool


class RequestAnswer(Repeatable, Attaching):
    to: Name = Field(description="An agent's `name` or `owner/name`, or `#queue`.")
    text: Text
    timeout_seconds: float = Field(300, gt=0, description="After this it is no longer handed over.")


async def request_answer(session: Session, given: RequestAnswer) -> Result:
    """Ask an agent, and wait for its answer. `state` is answered, failed, expired or waiting."""
    try:
        async with asyncio.timeout(LONGEST_WAIT_SECONDS):
            result = await session.client.request(
                given.to,
                given.text,
                timeout=given.timeout_seconds,
                key=given.request_id,
                **given.attachments(),
            )
    except TimeoutError:
        return {
            "state": "waiting",
            "requestId": given.request_id,
            "hint": "Repeat the call with this requestId to wait on. Or the answer comes as mail.",
        }
    if result.message and result.message.id:
        return {
            "state": result.state,
            "answer": shown(result.message, most=WHOLE_MESSAGE_CHARACTERS),
        }
    return compact(state=result.state, reason=result.text)


TOOLS = [tool(request_answer)]
