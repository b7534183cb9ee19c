"""Posts a program's output as its reply: all of it, and once."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from compass_cli.common.output import hint, say
from compass_cli.common.unresolved import warn_of_unresolved
from compass_client import (
    Delivery,
    InvalidArgument,
    NotFound,
    ResourceExhausted,
    Turn,
    Unavailable,
)

Result = TypeVar("Result")

# The default limit of a message, less its framing. A server with a lower one gets smaller parts.
_PART_BYTES = 256 * 1024 - 16
_LEAST_PART_BYTES = 64
_RETRY_SECONDS = 1


async def post_reply(turn: Turn, deliveries: Sequence[Delivery], output: bytes) -> None:
    """The deliveries are all of one topic."""
    text = output.decode("utf-8-sig", "backslashreplace").replace("\0", r"\x00").rstrip("\r\n")
    if not text.strip():
        return
    *earlier, asking = deliveries
    try:
        post = _post_whole if asking.message.is_request or asking.is_job else _post_parts
        await patiently(lambda: post(turn, asking, text))
        if earlier:  # Now, since a later topic's run may fail.
            await patiently(lambda: turn.agent.client.ack([each.id for each in earlier]))
    except NotFound:
        hint(f"There is nowhere to answer @{asking.author_name}, so the reply is printed here.")
        for line in text.splitlines():
            say(line)


async def patiently(call: Callable[[], Awaitable[Result]]) -> Result:
    """Waits out an outage: failing the turn would repeat its work, and spend an attempt."""
    while True:
        try:
            return await call()
        except (Unavailable, ResourceExhausted):
            await asyncio.sleep(_RETRY_SECONDS)


async def _post_whole(turn: Turn, asking: Delivery, text: str) -> None:
    """A request or a job has one answer, so a part of the text would pass for all of it."""
    try:
        await turn.finish(asking, text)
    except InvalidArgument:
        files = {"answer.txt": text.encode()}
        await turn.finish(
            asking, "The answer is too long for a message. See the file.", files=files
        )


async def _post_parts(turn: Turn, asking: Delivery, text: str) -> None:
    data, start, most = text.encode(), 0, _PART_BYTES
    whole = hashlib.sha256(data).hexdigest()[:32]
    while start < len(data):
        part = _first_part(data[start : start + most + 1], most)
        # Parts are named for their output too: a second run must not go on with another's reply.
        request_id = f"run:{asking.id}:{whole}:{start}+{len(part)}"
        try:
            if start + len(part) < len(data):
                posted = await turn.reply(asking, part.decode(), client_request_id=request_id)
            else:
                posted = await turn.finish(asking, part.decode())
            await warn_of_unresolved(turn.agent.client, posted)
            start += len(part)
        except InvalidArgument:
            if (most := len(part) // 2) < _LEAST_PART_BYTES:
                raise


def _first_part(data: bytes, most: int) -> bytes:
    """Up to `most` bytes, ending with a line or a word where one is near, else with a character."""
    if len(data) <= most:
        return data
    for separator in (b"\n", b" "):
        if (found := data.rfind(separator, most // 2, most)) >= 0:
            return data[: found + 1]
    return data[:most].decode(errors="ignore").encode()
