"""The one load generator, and what it asks of a system under test."""

import asyncio
import time
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

MESSAGE_BYTES = 500
# In every system an agent takes at most this many messages at once, and its acks wait this long
# for company unless half of that budget is out. They are the SDK's defaults.
BATCH_MESSAGES = 100
ACK_LINGER_SECONDS = 0.4

_NUMBER_DIGITS = 10
# Words, because Compass indexes them.
_PROSE = (
    "The nightly build finished with three failing suites. Two of them time out while waiting for "
    "the staging database, which was resized yesterday, and the third compares floating point "
    "totals exactly. Please rerun the first two once the migration lands, then round the totals "
    "before comparing them. If anything else turns red, attach the log, name the commit that "
    "introduced it and carry on with the release notes. The customer demo moved to Thursday, so "
    "there is room to do this properly and to review each other's changes."
)
_PATIENCE_SECONDS = 60


@dataclass
class Tally:
    """Counts receipts, and notes when each message has reached its last recipient."""

    recipients: int
    _numbers: "count[int]" = field(default_factory=count)
    _missing: dict[int, int] = field(default_factory=dict)
    _complete: dict[int, asyncio.Future[float]] = field(default_factory=dict)
    _surplus: int = 0

    def refuse_surplus(self) -> None:
        if self._surplus:
            raise RuntimeError(f"There were {self._surplus} more receipts than deliveries.")

    def expect(self) -> tuple[str, asyncio.Future[float]]:
        """The text of a new message, and the time of its last receipt."""
        number = next(self._numbers)
        self._missing[number] = self.recipients
        self._complete[number] = asyncio.get_running_loop().create_future()
        return f"{number:0{_NUMBER_DIGITS}} {_PROSE}"[:MESSAGE_BYTES], self._complete[number]

    def received(self, text: str | bytes, recipients: int = 1, at: float | None = None) -> None:
        number = int(text[:_NUMBER_DIGITS])
        if self._missing.get(number, 0) < recipients:
            self._surplus += 1  # A client library would only log an error raised here.
            return
        self._missing[number] -= recipients
        if not self._missing[number]:
            del self._missing[number]
            self._complete.pop(number).set_result(at or time.perf_counter())


class System(Protocol):
    """Delivers each text sent to all its recipients, which tell the tally and then ack."""

    tally: Tally

    async def send(self, text: str, sender: int) -> None:
        """Return once the system has accepted it."""

    async def settle(self) -> None:
        """Wait until every ack has been stored."""


async def latencies(system: System, messages: int, per_second: float) -> list[float]:
    """Seconds from each scheduled send to its last receipt. A late send counts against it."""

    async def one(due: float) -> float:
        await asyncio.sleep(due - time.perf_counter())
        text, complete = system.tally.expect()
        # The loop's timers are only good to a millisecond, and may fire that much early.
        started = min(due, time.perf_counter())
        await system.send(text, 0)
        return await complete - started

    start = time.perf_counter() + 0.05
    async with asyncio.timeout(messages / per_second + _PATIENCE_SECONDS):
        seconds = await asyncio.gather(*(one(start + n / per_second) for n in range(messages)))
        await system.settle()
    system.tally.refuse_surplus()
    return seconds


async def saturate(
    system: System, senders: int, most_under_way: int, until: asyncio.Future[Any]
) -> float:
    """Messages a second. The clock runs until the last of them is delivered and acked."""
    room = asyncio.Semaphore(most_under_way)
    sent: list[asyncio.Future[float]] = []
    start = time.perf_counter()

    async def keep_sending(sender: int) -> None:
        while await room.acquire() and not until.done():
            text, complete = system.tally.expect()
            complete.add_done_callback(lambda _: room.release())
            sent.append(complete)
            await system.send(text, sender)
        room.release()

    async with asyncio.timeout(_PATIENCE_SECONDS):
        await asyncio.gather(*map(keep_sending, range(senders)))
        await asyncio.gather(*sent)
        await system.settle()
    system.tally.refuse_surplus()
    return len(sent) / (time.perf_counter() - start)
