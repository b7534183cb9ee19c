"""Keeps an agent's calls behind the beginning of its turn, which says what its posts answer.

It goes by the key, since a handler may use any client, or leave the call to another task.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

Begin = Callable[[], Awaitable[None]]

# By loop too: a handler may be blocking its own to wait for a call on another.
_HOSTED: dict[tuple[asyncio.AbstractEventLoop, str], list[Begin]] = {}


def host(key: str, begin: Begin) -> Callable[[], None]:
    """Returns what undoes it."""
    place = asyncio.get_running_loop(), key
    _HOSTED.setdefault(place, []).append(begin)

    def undo() -> None:
        _HOSTED[place].remove(begin)
        if not _HOSTED[place]:
            del _HOSTED[place]

    return undo


async def until_begun(key: str, patience: float) -> None:
    """After that long its stream is down, which must not stop calls that could still work."""
    if hosted := _HOSTED.get((asyncio.get_running_loop(), key)):
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                for begin in list(hosted):
                    await begin()
