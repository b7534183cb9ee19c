"""Keeps an agent's calls behind the record of what it has read, which says what its posts answer.

It goes by the key, since a handler may use any client, or leave the call to another task.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol


class Turns(Protocol):
    loop: asyncio.AbstractEventLoop
    # Its turns go on record before their handler starts.
    begins_first: bool

    async def until_on_record(self) -> None: ...

    def is_quick_turn_on(self, message_id: str) -> bool: ...


_HOSTED: dict[str, list[Turns]] = {}


def host(key: str, turns: Turns) -> Callable[[], None]:
    """Returns what undoes it."""
    _HOSTED.setdefault(key, []).append(turns)

    def undo() -> None:
        _HOSTED[key].remove(turns)
        if not _HOSTED[key]:
            del _HOSTED[key]

    return undo


def is_quick_turn_on(key: str, message_id: str) -> bool:
    """Whether an answer to it can say all that the turn has read, and so need not wait."""
    match _HOSTED.get(key):
        case [turns] if turns.loop is asyncio.get_running_loop():
            return turns.is_quick_turn_on(message_id)
    return False


async def until_on_record(key: str, patience: float) -> None:
    """After that long its stream is down, which must not stop calls that could still work."""
    for turns in list(_HOSTED.get(key, ())):
        if turns.loop is asyncio.get_running_loop():
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await turns.until_on_record()
        else:
            # Its handler may be blocking its own loop to wait for this call.
            turns.begins_first = True
