"""The one load generator, and what it asks of a system under test."""

import asyncio
import time
from collections.abc import Hashable, Iterable, Sequence
from itertools import count, cycle, pairwise
from typing import Any, NamedTuple, Protocol

MESSAGE_BYTES = 500
# In every system an agent takes at most this many messages at once, and its acks wait this long
# for company unless half of that budget is out. They are the SDK's defaults.
BATCH_MESSAGES = 100
ACK_LINGER_SECONDS = 0.4
# As in an API node. By default, a third of the time of 10,000 streams goes to the collector.
GC_THRESHOLD = 50_000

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
_NOBODY: set[Hashable] = set()


class Tally:
    """Knows who has yet to receive each message, and notes when the last of them does."""

    def __init__(self, recipients: Iterable[Hashable]) -> None:
        self.recipients = frozenset(recipients)
        self.deliveries = 0
        # How often a recipient was handed something. Deliveries over this is the mean batch size.
        self.batches = 0
        self._numbers = count()
        self._missing: dict[int, set[Hashable]] = {}
        self._complete: dict[int, asyncio.Future[float]] = {}
        self._first_receipts: dict[int, asyncio.Future[float]] = {}
        self._surplus = 0

    def refuse_surplus(self) -> None:
        if self._surplus:
            raise RuntimeError(f"There were {self._surplus} receipts of what was not owed.")

    def expect(self) -> tuple[str, asyncio.Future[float]]:
        """The text of a new message, and the time of its last receipt."""
        number = next(self._numbers)
        self._missing[number] = set(self.recipients)
        self._complete[number] = asyncio.get_running_loop().create_future()
        return numbered_text(number), self._complete[number]

    def watch(self, text: str) -> tuple[asyncio.Future[float], asyncio.Future[float]]:
        """The times of the first and the last receipt of a message that has yet to be sent."""
        number = int(text[:_NUMBER_DIGITS])
        self._first_receipts[number] = asyncio.get_running_loop().create_future()
        return self._first_receipts[number], self._complete[number]

    def received(
        self, texts: Sequence[str | bytes], recipients: Sequence[Hashable], at: float | None = None
    ) -> None:
        """Each of these recipients was handed this batch."""
        self.batches += len(recipients)
        self.deliveries += len(texts) * len(recipients)
        for text in texts:
            missing = self._missing.get(number := int(text[:_NUMBER_DIGITS]), _NOBODY)
            if number in self._first_receipts:
                self._first_receipts.pop(number).set_result(time.perf_counter())
            before = len(missing)
            missing.difference_update(recipients)
            # Counted, since a client library would only log an error raised here.
            self._surplus += len(recipients) - before + len(missing)
            if before and not missing:
                del self._missing[number]
                self._complete.pop(number).set_result(at or time.perf_counter())


def numbered_text(number: int) -> str:
    return f"{number:0{_NUMBER_DIGITS}} {_PROSE}"[:MESSAGE_BYTES]


class Throughput(NamedTuple):
    messages_per_second: float
    mean_batch: float
    # The longest time in which nobody received anything.
    longest_pause: float


class System(Protocol):
    """Delivers each text sent to all its recipients, which tell the tally and then ack."""

    tally: Tally

    async def send(self, text: str, sender: int) -> None:
        """Return once the system has accepted it."""

    async def settle(self) -> None:
        """Wait until every ack has been stored."""


async def latencies(
    system: System, messages: int, per_second: float, sender_count: int = 1
) -> list[float]:
    """Seconds from each scheduled send to its last receipt. A late send counts against it."""
    senders = cycle(range(sender_count))

    async def one(due: float) -> float:
        await asyncio.sleep(due - time.perf_counter())
        text, complete = system.tally.expect()
        # The loop's timers are only good to a millisecond, and may fire that much early.
        started = min(due, time.perf_counter())
        await system.send(text, next(senders))
        return await complete - started

    start = time.perf_counter() + 0.05
    async with asyncio.timeout(messages / per_second + _PATIENCE_SECONDS):
        seconds = await asyncio.gather(*(one(start + n / per_second) for n in range(messages)))
        await system.settle()
    system.tally.refuse_surplus()
    return seconds


async def saturate(
    system: System, senders: int, most_under_way: int, until: asyncio.Future[Any]
) -> Throughput:
    """The clock runs until the last message is delivered and acked."""
    room, tally = asyncio.Semaphore(most_under_way), system.tally
    sent: list[asyncio.Future[float]] = []
    deliveries, batches = tally.deliveries, tally.batches
    progress = [time.perf_counter()]

    async def keep_sending(sender: int) -> None:
        while await room.acquire() and not until.done():
            text, complete = tally.expect()
            complete.add_done_callback(lambda _: room.release())
            sent.append(complete)
            await system.send(text, sender)
        room.release()

    async def note_progress() -> None:
        while True:
            seen = tally.deliveries
            await asyncio.sleep(0.1)
            if tally.deliveries > seen:
                progress.append(time.perf_counter())

    noting = asyncio.create_task(note_progress())
    try:
        async with asyncio.timeout(2 * _PATIENCE_SECONDS):
            await asyncio.gather(*map(keep_sending, range(senders)))
            await asyncio.gather(*sent)
            await system.settle()
    finally:
        noting.cancel()
    tally.refuse_surplus()
    progress.append(time.perf_counter())
    return Throughput(
        len(sent) / (progress[-1] - progress[0]),
        (tally.deliveries - deliveries) / (tally.batches - batches),
        max(later - earlier for earlier, later in pairwise(progress)),
    )
