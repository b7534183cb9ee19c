"""Posts a program's output as its reply: all of it, and once."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from compass_cli.common.output import hint, say
from compass_cli.common.unresolved import warn_of_unresolved
from compass_client import (
    AlreadyExists,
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
    mail = _digest(" ".join(sorted(each.id for each in deliveries)).encode())
    asking = deliveries[-1]
    try:
        await patiently(lambda: _post_parts(turn, asking, text, mail))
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


async def _post_parts(turn: Turn, asking: Delivery, text: str, mail: str) -> None:
    data, start, most = text.encode(), 0, _PART_BYTES
    whole = _digest(data)
    while start < len(data):
        part = _first_part(data[start : start + most + 1], most)
        # Parts are named for their output too: a second run must not finish another's reply.
        request_id = f"run:{mail}" + ("" if part == data else f":{whole}:{start}+{len(part)}")
        try:
            # It exists if an earlier run answered the same mail in other words, and did not ack.
            with suppress(AlreadyExists):
                posted = await turn.reply(asking, part.decode(), client_request_id=request_id)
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


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
