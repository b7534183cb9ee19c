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
# The channel of a fact that concerns the whole agent.
EVERYWHERE = -1

Fact = Literal["participates", "subscribed", "paused", "revoked"]


class _Record(msgspec.Struct, tag=True, frozen=True, gc=False):
    pass


class Start(_Record, frozen=True):
    seed: int
    # Agents that never fail, dawdle, move, pause or unsubscribe, so that any delay is the fleet's.
    prompt_agents: tuple[int, ...]
    # Those whose long turns delay their delivers, but not their steers.
    thinking_agents: tuple[int, ...] = ()
    # Those that leave what they are handed unread, for any length of time.
    deaf_agents: tuple[int, ...] = ()
    # What belongs to the second workspace.
    neighbour_agents: tuple[int, ...] = ()
    neighbour_channels: tuple[int, ...] = ()


class Post(_Record, frozen=True):
    """For a streaming post, the call is the one that finishes it."""

    number: int
    channel: int
    author: int
    mentions: tuple[int, ...]
    invoked: float
    # None if no answer came, in which case it may be stored at any time, or never.
    completed: float | None
    # Of its channel, its author and its whole text.
    digest: int = 0


class Stored(_Record, frozen=True):
    """A form in which a post was seen: in an answer, in mail or in the channel's history."""

    post: int
    message_id: str
    # None where a draft is rightly shown, which is never in mail.
    digest: int | None = None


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
    # False in a turn that failed, and where an Ack may follow.
    acked: bool


class Ack(_Record, frozen=True):
    """The agent set out to ack these. Only its last Inbox shows that the acks were stored."""

    agent: int
    posts: tuple[int, ...]


class OpenTurn(_Record, frozen=True):
    """From the arrival of a turn's confirmation, to the first moment at which it may have ended.

    It is recorded only for agents whose mail and confirmations arrive in the order of sending.
    """

    agent: int
    confirmed: float
    until: float


class Inbox(_Record, frozen=True):
    """What the fleet itself said that it held for an agent, when the run ended."""

    agent: int
    owed: int
    parked: int


class Errand(_Record, frozen=True):
    """A job, a request or a timer that a client set out to post."""

    label: str
    # Unix seconds. It must not be posted sooner.
    due: float = 0
    is_request: bool = False


class ErrandPost(_Record, frozen=True):
    """An errand or an answer to it, as it was seen in mail, in a call's result or in history."""

    label: str
    message_id: str
    # Unix seconds.
    posted_at: float
    is_answer: bool
    # Its requester got it.
    is_result: bool = False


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


Record = (
    Start
    | Post
    | Stored
    | Change
    | Receipt
    | Ack
    | OpenTurn
    | Inbox
    | Errand
    | ErrandPost
    | Fault
    | Surprise
    | Sample
)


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

    def close(self) -> None:
        self._file.close()
