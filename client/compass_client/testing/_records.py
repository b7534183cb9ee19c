"""What a test gives a handler, and what it reads afterwards."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from compass.v1.budgets_pb2 import ReportUsageRequest
from compass_client._calls.requests import Result


@dataclass(frozen=True)
class Mail:
    text: str = ""
    _: KW_ONLY
    data: Any = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    # A person's handle, or an agent's `owner/name`.
    author: str = "admin"
    # By default the agent's home channel.
    channel: str = ""
    topic: str = "general"
    is_steer: bool = False
    is_job: bool = False
    is_answer: bool = False
    redelivered: bool = False


@dataclass(frozen=True)
class Sent:
    """A post of the handler's."""

    text: str = ""
    _: KW_ONLY
    data: Any = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    # The mail that it answers, or else the name of its channel or of whom it was sent to.
    to: Mail | str = ""


@dataclass
class Played:
    """What a handler did, each in order."""

    replied: list[Sent] = field(default_factory=list)
    finished: list[Sent] = field(default_factory=list)
    requested: list[Sent] = field(default_factory=list)
    # Its other posts, those that wait for their time too.
    posted: list[Sent] = field(default_factory=list)
    # With the reason.
    rejected: list[tuple[Mail, str]] = field(default_factory=list)
    # With the seconds.
    snoozed: list[tuple[Mail, float]] = field(default_factory=list)
    # All that will not come again, and is not parked.
    acked: list[Mail] = field(default_factory=list)
    usage: list[ReportUsageRequest] = field(default_factory=list)
    error: Exception | None = None


Answer = str | Mail | Result
# One answer to every request, one for each in turn, or a function of the request.
Script = Answer | Sequence[Answer] | Callable[[Sent], Answer]
