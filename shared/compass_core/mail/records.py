"""The values that the store, the workers and the API nodes pass to one another."""

from typing import NamedTuple

from msgspec import Struct

from compass_core.mail.positions import Positions

# More gaps than this in one agent's view of one channel are counted, not listed, which keeps
# the cost of a stalled reader fixed.
MOST_RANGES = 256


class LogPosition(NamedTuple):
    """Where a routed message stands."""

    channel_id: str
    position: int


class EncodedMessage(Struct, frozen=True, array_like=True):
    """A routed message, serialised once for everyone who gets it."""

    location: LogPosition
    message_id: str
    # Unix seconds.
    posted_at: float
    # A ListenResponse that holds this one envelope. Joining such bytes merges them.
    wire: bytes
    # Unix seconds, for the latency metrics. A streaming or paused post is queued on its release.
    queued_at: float = 0
    routed_at: float = 0
    # Unix seconds, or 0 for none.
    deadline: float = 0
    # That at which it was read. A redaction raises the version, and so outdates it.
    access_version: int = 0
    traceparent: str = ""


class Owed(Struct, frozen=True, array_like=True):
    """The steers, or the delivers, that one agent is owed in one channel."""

    listed: Positions = ()
    unlisted: int = 0
    offered_through: int = 0


class ChannelMail(Struct, frozen=True, array_like=True):
    channel_id: str
    head: int
    steers: Owed
    delivers: Owed
    # Only for an agent that asked for them.
    pins: Owed = Owed()


class Retry(Struct, frozen=True, array_like=True):
    location: LogPosition
    is_steer: bool
    most_together: int = 1
    # Negative once it is due.
    wait_seconds: float = 0
    is_snoozed: bool = False

    @property
    def is_put_off(self) -> bool:
        return self.is_snoozed and self.wait_seconds > 0


class Cancellation(Struct, frozen=True, array_like=True):
    """An agent's latest."""

    serial: int
    by_handle: str
    # The last turn that any found on record, and whether this one did.
    turn_id: str | None
    found_turn: bool


class Inbox(Struct, array_like=True):
    """All that one agent is owed and may be handed, at one moment."""

    agent_id: str
    reader_epoch: int
    turn_id: str | None
    turn_open: bool
    # Until then it is handed only new steers.
    backoff_seconds: float
    # Longest waiting first.
    channels: list[ChannelMail]
    # Messages that turns left undone, the soonest due first. They are not in `channels`.
    retries: list[Retry]
    paused: bool = False
    unlisted_retries: int = 0
    # Turns in a row.
    failures: int = 0
    # Those that it is subscribed to.
    queue_ids: tuple[str, ...] = ()
    cancellation: Cancellation | None = None
    # Unless it is None, only these channels' delivers start a turn.
    heeded_ids: list[str] | None = None
    # A limit counts its turns, so each must be on record.
    counts_turns: bool = False


class Audience(Struct, frozen=True, array_like=True):
    """Agents who are all owed the same from one routed batch."""

    agent_ids: list[str]
    in_sweep_set: bool
    steers: Positions
    delivers: Positions
