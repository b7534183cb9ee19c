"""What the clients did and saw, as one JSON line for each record.

Agents, channels and posts are numbers. Times are seconds on one clock that never steps.
"""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

PERSON = -1
# A message that no client posted.
STRANGER = -1

Fact = Literal["participates", "subscribed"]


class _Record(msgspec.Struct, tag=True, frozen=True, gc=False):
    pass


class Start(_Record, frozen=True):
    seed: int
    # Agents that never fail, dawdle, move or unsubscribe, so that any delay is the fleet's.
    prompt_agents: tuple[int, ...]


class Post(_Record, frozen=True):
    number: int
    channel: int
    author: int
    mentions: tuple[int, ...]
    invoked: float
    # None if no answer came, in which case it may be stored at any time, or never.
    completed: float | None


class Stored(_Record, frozen=True):
    """An id under which a post was seen: in an answer, in mail or in the channel's history."""

    post: int
    message_id: str


class Change(_Record, frozen=True):
    """Changes of one fact never overlap, so one with no answer is the last."""

    fact: Fact
    agents: tuple[int, ...]
    channel: int
    value: bool
    invoked: float
    completed: float | None


class Mail(NamedTuple):
    post: int
    is_steer: bool


class Receipt(_Record, frozen=True):
    """The fleet handed this over between `since` and `at`. It may have been long on its way."""

    agents: tuple[int, ...]
    mail: tuple[Mail, ...]
    since: float
    at: float
    # False in a turn that failed.
    acked: bool


class Fault(_Record, frozen=True):
    kind: str
    target: str
    began: float
    healed: float


class Surprise(_Record, frozen=True):
    """Something that no fault excuses, such as an INTERNAL error or a service that exits."""

    at: float
    text: str


class Sample(_Record, frozen=True):
    at: float
    memory_bytes: dict[str, int]
    table_bytes: dict[str, int]


Record = Start | Post | Stored | Change | Receipt | Fault | Surprise | Sample


def latest(completed: float | None) -> float:
    """The last moment at which a call may have taken effect."""
    return math.inf if completed is None else completed


def read(path: Path) -> Iterator[Record]:
    decoder = msgspec.json.Decoder[Record](Record)
    with path.open("rb") as lines:
        # A run that was killed leaves half a line.
        yield from (decoder.decode(line) for line in lines if line.endswith(b"\n"))


class Recorder:
    """Writes records as they happen, so that a long run holds none in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("wb")
        self._origin = time.monotonic()

    def now(self) -> float:
        return round(time.monotonic() - self._origin, 6)

    def add(self, record: Record) -> None:
        self._file.write(msgspec.json.encode(record) + b"\n")

    def surprise(self, text: str) -> None:
        self.add(Surprise(self.now(), text))

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()
