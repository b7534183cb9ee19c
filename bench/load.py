"""The one load generator, and what it asks of a system under test."""

import asyncio
import time
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

MESSAGE_BYTES = 500
_NUMBER_DIGITS = 10
_PATIENCE_SECONDS = 60


def number_of(text: str) -> int:
    return int(text[:_NUMBER_DIGITS])


@dataclass
class Tally:
    """Counts receipts, and notes when each message has reached its last recipient."""

    recipients: int
    _numbers: "count[int]" = field(default_factory=count)
    _missing: dict[int, int] = field(default_factory=dict)
    _complete: dict[int, asyncio.Future[float]] = field(default_factory=dict)

    def expect(self) -> tuple[str, asyncio.Future[float]]:
        """The text of a new message, and the time of its last receipt."""
        number = next(self._numbers)
        self._missing[number] = self.recipients
        self._complete[number] = asyncio.get_running_loop().create_future()
        return f"{number:0{_NUMBER_DIGITS}} ".ljust(MESSAGE_BYTES, "x"), self._complete[number]

    def received(self, text: str, recipients: int = 1) -> None:
        number = number_of(text)
        self._missing[number] -= recipients
        if not self._missing[number]:
            del self._missing[number]
            self._complete.pop(number).set_result(time.perf_counter())


class System(Protocol):
    """Delivers each text sent to all its recipients, which tell the tally and then ack."""

    tally: Tally

    async def send(self, text: str) -> None: ...

    async def settle(self) -> None:
        """Wait until every ack has been stored."""


async def latencies(system: System, messages: int, per_second: float) -> list[float]:
    """Seconds from each scheduled send to its last receipt. A late send counts against it."""

    async def one(due: float) -> float:
        await asyncio.sleep(due - time.perf_counter())
        text, complete = system.tally.expect()
        # The loop's timers are only good to a millisecond, and may fire that much early.
        started = min(due, time.perf_counter())
        await system.send(text)
        return await complete - started

    start = time.perf_counter() + 0.05
    async with asyncio.timeout(messages / per_second + _PATIENCE_SECONDS):
        seconds = await asyncio.gather(*(one(start + n / per_second) for n in range(messages)))
        await system.settle()
    return seconds
