"""What is published to API nodes through Redis. Any of it may be lost without losing mail.

A rolling upgrade mixes releases, so the encoded names of these classes and fields must stay.
"""

from msgspec import Struct, field, msgpack

from compass_core.mail.records import Audience, EncodedMessage, Inbox, LogPosition


class Routed(Struct, frozen=True, tag=True):
    """A batch of a channel's messages has its positions, `first` to `last`."""

    channel_id: str
    first: int
    last: int
    access_version: int
    audiences: list[Audience]
    # Empty when they are too large to publish; a node then loads them.
    messages: list[EncodedMessage] = field(name="letters")
    # If the batch has jobs: the queue's workers. They are published as JobsWaiting.
    worker_ids: list[str] = []
    # Whether it may hold the reply to a request.
    may_answer: bool = True


class Changed(Struct, frozen=True, tag=True):
    """What a node knows of these agents may be out of date."""

    agent_ids: list[str]
    # The node that sent it, and so knows already.
    origin: str | None = None
    # Nothing has changed: the sweeper only suspects that they missed mail, and will say so again.
    is_hint: bool = False
    # So may its copies of these messages.
    rewritten: list[LogPosition] = []


class Replayed(Struct, frozen=True, tag=True):
    """A worker's answer to one node's request for inboxes. A large one leaves some out."""

    request_id: int
    access_version: int
    inboxes: list[Inbox]


class JobsWaiting(Struct, frozen=True, tag=True):
    """Those of these agents that are free may find a job in this queue."""

    channel_id: str
    worker_ids: list[str]


Announcement = Routed | Changed | Replayed | JobsWaiting

encode = msgpack.Encoder().encode
decode = msgpack.Decoder(Announcement).decode
