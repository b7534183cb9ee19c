"""What a Runner may put around a handler."""

import asyncio
from inspect import isawaitable

from compass_client._listen.turn import Handler, Turn


def time_limited(handler: Handler, seconds: float) -> Handler:
    async def handle(turn: Turn) -> None:
        try:
            async with asyncio.timeout(seconds) as limit:
                await _run(handler, turn)
        except TimeoutError as error:
            if not limit.expired():
                raise
            raise TimeoutError(
                f"The turn ran past max_turn_seconds, which is {seconds}."
            ) from error

    return handle


async def _run(handler: Handler, turn: Turn) -> None:
    if isawaitable(work := handler(turn)):
        await work
