"""One attached agent: its mailbox, and whether that can be trusted."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct

from compass.v1 import delivery_pb2 as pb
from compass_api.delivery.fanout.access_lease import AccessLease
from compass_core.caller import Caller
from compass_core.mail.mailbox import Mailbox
from compass_core.mail.offers import BatchRequest
from compass_core.mail.positions import Positions
from compass_core.mail.records import Audience, Inbox
from compass_core.mail.retries import seconds_until_due
from compass_core.store.delivery.readers import HeldBack, Report
from compass_core.store.turns.turns import Committed, Operation, Step

_MOST_EARLY_PUSHES = 256
_MOST_REOFFER_FACTOR = 10
_NOTHING_TO_REPORT: tuple[Mapping[str, Positions], HeldBack] = {}, None
_NO_IDS = frozenset[str]()
# Looking up an enum's member would be most of the cost of an ack.
_ACK, _BEGIN, _RENEW = Step.ACK, Step.BEGIN, Step.RENEW


class Writer(Protocol):
    """The stream that a reader is on."""

    def consider(self, reader: "Reader") -> None: ...

    def waits_for_client(self, reader: "Reader") -> bool: ...

    def forget(self, reader: "Reader") -> None: ...

    def detached(self, slot: int, reason: pb.DetachReason.ValueType, detail: str) -> None: ...

    def send(self, response: pb.ListenResponse) -> None: ...


class Push(Struct, frozen=True):
    channel_id: str
    first: int
    last: int
    access_version: int
    audience: Audience


class Replay:
    """A replay that is under way, and what has happened to the reader since it was asked for."""

    __slots__ = ("early", "handed", "outdated")

    def __init__(self, handed: Mapping[str, Positions]) -> None:
        self.handed = handed
        self.early: list[Push] = []
        self.outdated = False


class Reader:
    """Nothing is handed over from the moment a replay is needed until it has arrived."""

    __slots__ = (
        "_is_behind",
        "_must_reach",
        "_on_free",
        "_on_stale",
        "_reoffer_factor",
        "_replay",
        "_reported",
        "_timer",
        "_watched",
        "_watched_since",
        "access",
        "attached",
        "caller",
        "dealt_at",
        "epoch",
        "free_at",
        "handed_back",
        "is_full",
        "mailbox",
        "online_at",
        "replayed_at",
        "serial",
        "slot",
        "stale",
        "workspace_id",
        "writer",
    )

    def __init__(
        self,
        slot: int,
        caller: Caller,
        epoch: int,
        mailbox: Mailbox,
        writer: Writer,
        access: AccessLease,
        on_stale: Callable[["Reader"], None],
        on_free: Callable[["Reader"], None],
    ) -> None:
        self.slot = slot
        self.caller = caller
        self.epoch = epoch
        # It is told of each cancellation with a higher one.
        self.serial = caller.access_version
        self.workspace_id = caller.workspace_id
        self.access = access
        self._on_stale = on_stale
        self._on_free = on_free
        self.writer = writer
        self.mailbox = mailbox
        self.attached = True
        self.stale = False
        # For the latency metric: what was posted before these times waited for the agent.
        self.online_at = self.free_at = time.time()
        # Monotonic.
        self.replayed_at = self.dealt_at = 0.0
        # For the metrics: delivers that were on their way as its last turn began, and dropped.
        self.handed_back: frozenset[str] = _NO_IDS
        # Its budget is used up.
        self.is_full = False
        self._replay: Replay | None = None
        self._timer: asyncio.TimerHandle | None = None
        # The newest access version that the agent may have seen take effect.
        self._must_reach = 0
        # The oldest steer and the oldest deliver that were out, when neither had been for long.
        self._watched: tuple[str | None, str | None] = None, None
        self._watched_since = 0.0
        self._reoffer_factor = 1
        self._reported = _NOTHING_TO_REPORT
        # It had to drop pushes while it was stale.
        self._is_behind = False

    def receive(self, push: Push) -> None:
        if self.stale:
            if self._replay is not None:
                if len(self._replay.early) < _MOST_EARLY_PUSHES:
                    self._replay.early.append(push)
                else:
                    self._is_behind = True
            return
        mailbox, access_version = self.mailbox, push.access_version
        if access_version != mailbox.judged_at and (
            access_version < mailbox.judged_at or not (mailbox.has_waiting() or mailbox.has_out())
        ):
            mailbox.judged_at = access_version
        if mailbox.receive(push.channel_id, push.first, push.last, push.audience):
            self.writer.consider(self)
        else:
            self.need_replay()

    def request_batch(self) -> BatchRequest | None:
        """What may be handed over at this instant."""
        if self.stale or not self.attached:
            return None
        mailbox = self.mailbox
        if (mailbox.delivers.unlisted or mailbox.steers.unlisted) and mailbox.ran_dry():
            self.need_replay()
            return None
        request = mailbox.request_batch()
        if mailbox.heeded is not None:
            self.free_at = time.time()
        if request is not None and (
            mailbox.judged_at < self._must_reach or mailbox.judged_at < self.access.floor
        ):
            self.need_replay()
            return None
        return request

    def take_handed_back(self, message_ids: set[str]) -> int:
        """How many of these it dropped unread, which makes their repeat no sign of trouble."""
        before, self.handed_back = self.handed_back, self.handed_back - message_ids or _NO_IDS
        return len(before) - len(self.handed_back)

    def wake(self) -> None:
        if self.attached:
            self.writer.consider(self)

    def commit(self, operation: Operation, committed: Committed) -> None:
        """Follow an operation of this stream that has just committed."""
        mailbox, step = self.mailbox, operation.step
        stale = self.caller.id in committed.stale
        self._must_reach = committed.access_version
        if step is _BEGIN and not stale:
            mailbox.begin_turn(operation.turn_ids[self.caller.id])
        elif step is not _BEGIN and step is not _RENEW:
            if self.is_full or step is not _ACK or mailbox.retrying:
                self.is_full, self.free_at = False, time.time()
            stale |= not mailbox.settle(operation.message_ids)
        turn_changed = step is not _ACK and step is not _RENEW
        if turn_changed and step is not _BEGIN:
            stale |= self.caller.id in committed.reviewed or mailbox.has_failed_mail()
            # An answer may have finished some of what is out, and it must not be taken back.
            stale |= step is Step.INTERRUPT or step is Step.CANCEL
            dropped = () if stale else mailbox.delivers.out
            self.handed_back = frozenset(dropped) if dropped else _NO_IDS
            mailbox.end_turn()
        if stale or (self.stale and turn_changed):
            self.need_replay()
            return
        if mailbox.has_waiting() or mailbox.delivers.unlisted or mailbox.steers.unlisted:
            self.writer.consider(self)
        if mailbox.queue_ids:
            self.seek_job()

    def is_free(self) -> bool:
        return self.attached and not self.stale and self.mailbox.is_free()

    def seek_job(self) -> None:
        if self.mailbox.queue_ids and self.is_free():
            self._on_free(self)

    def need_replay(self) -> None:
        if self._replay is not None:
            self._replay.outdated = True
        elif not self.stale:
            self.stale = True
            self._on_stale(self)

    def may_have_missed_mail(self) -> None:
        """Only a suspicion, which is repeated, and so must not void a replay that is under way."""
        if not self.stale:
            self.need_replay()

    def replay_asked(self) -> None:
        self._replay, self._is_behind = Replay(self.mailbox.out_positions()), False

    def replay_failed(self) -> None:
        """It stays stale. Whoever asked must ask again."""
        self._replay = None

    def replay_arrived(self, inbox: Inbox, access_version: int) -> None:
        replay, self._replay, self.stale = self._replay, None, False
        if self._tell_of_cancellation(inbox) and inbox.paused and replay is not None:
            # Its client drops all that it holds.
            self.mailbox.forget_out()
            replay.handed = {}
        if replay is None or replay.outdated:
            self.need_replay()
            return
        if self.mailbox.turn_open or self.mailbox.retrying or self.mailbox.paused:
            self.free_at = time.time()
        if self.mailbox.paused:  # Which keeps steers back too.
            self.online_at = self.free_at
        self.mailbox.load(inbox, replay.handed)
        self.mailbox.judged_at, self.replayed_at = access_version, time.monotonic()
        self._wait_for_retries(seconds_until_due(inbox))
        for push in replay.early:
            self.receive(push)
        self.writer.consider(self)
        self.seek_job()

    def _tell_of_cancellation(self, inbox: Inbox) -> bool:
        if (latest := inbox.cancellation) is None or latest.serial <= self.serial:
            return False
        self.serial = latest.serial
        turn_id = latest.turn_id if latest.found_turn else None
        told = pb.Cancelled(
            slot=self.slot, serial=self.serial, turn_id=turn_id or "", paused=inbox.paused
        )
        self.writer.send(pb.ListenResponse(cancelled=[told]))
        return True

    def _wait_for_retries(self, seconds: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None
        if seconds:
            self._timer = asyncio.get_running_loop().call_later(seconds, self._retries_are_due)

    def _retries_are_due(self) -> None:
        if self.attached:
            self.need_replay()

    def tick(self, now: float, reoffer_seconds: float) -> Report | None:
        """At each tick: offer again what an idle agent never acked. Returns anything to record."""
        mailbox = self.mailbox
        steers, delivers = mailbox.steers.out, mailbox.delivers.out
        is_stuck = self._watched[0] in steers or self._watched[1] in delivers
        if not is_stuck:
            if steers or delivers:
                self._watched = next(iter(steers), None), next(iter(delivers), None)
                self._reoffer_factor = 1
            if steers or delivers or not mailbox.turn_open:
                self._watched_since = now
        if now - self._watched_since >= reoffer_seconds * self._reoffer_factor:
            self._watched_since = now
            # In a turn, the replay only checks that its end has not been missed.
            if not mailbox.turn_open:
                self._reoffer_factor = min(2 * self._reoffer_factor, _MOST_REOFFER_FACTOR)
                mailbox.forget_out()
            self.need_replay()
        # What fills its budget may have been forfeited or withheld since.
        if self._is_behind or (self.is_full and mailbox.judged_at < self.access.latest):
            self.may_have_missed_mail()
        # Mail that is acked promptly is never reported, and so costs no write.
        state = mailbox.out_positions() if is_stuck else {}, self._held_back(is_stuck)
        if state == self._reported:
            return None
        self._reported = state
        return self.report()

    def _held_back(self, is_stuck: bool) -> HeldBack:
        mailbox, is_full = self.mailbox, is_stuck and self.is_full
        if (is_full and mailbox.steers.waiting) or self.writer.waits_for_client(self):
            return "all"
        is_retrying = mailbox.backing_off or (
            mailbox.retrying and (mailbox.retries or mailbox.has_out())
        )
        if not mailbox.turn_open and (is_retrying or (is_full and mailbox.delivers.waiting)):
            return "delivers"
        return None

    def report(self) -> Report:
        unacked, held_back = self._reported
        marks = self.mailbox.offer_marks()
        return Report(self.caller.id, self.epoch, self.attached, unacked, marks, held_back)
