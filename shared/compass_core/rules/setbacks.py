"""What follows a turn that left messages undone: who is to blame, and when to try again.

A failure cannot tell a bad message from an ill agent, whose model may be down. Only other turns
can. Each message that is handled, since anything last began to fail, earns the credit to park one.
"""

import random
from typing import NamedTuple

MOST_ATTEMPTS = 5
_MOST_CREDIT = 100 * MOST_ATTEMPTS
_ILL_AFTER = 5
_LONGEST_HOLD_SECONDS = 60
_SHORTEST_LONG_REST_SECONDS = 15
_LONGEST_REST_SECONDS = 3_600
HOPELESS_SECONDS = 24 * 3_600


class FailureRecord(NamedTuple):
    """Of an agent."""

    # In a row.
    failures: int = 0
    # So many more failures are blamed on their messages.
    credit: int = 0
    failing_seconds: float = 0

    @property
    def is_ill(self) -> bool:
        return not self.credit and self.failures >= _ILL_AFTER

    def after_handling(self, messages: int) -> "FailureRecord":
        return FailureRecord(credit=min(self.credit + messages * MOST_ATTEMPTS, _MOST_CREDIT))

    def after_failing(self) -> "FailureRecord":
        return FailureRecord(self.failures + 1, max(self.credit - 1, 0), self.failing_seconds)


class Undone(NamedTuple):
    """What a turn took and did not ack."""

    messages: int
    # Some of them had not failed before.
    has_new: bool
    # Of the one message, if the turn took no other and could have finished.
    attempts_alone: int | None
    # Other messages of this agent are waiting to come again.
    others_fail: bool


class Setback(NamedTuple):
    health: FailureRecord
    spends_attempt: bool
    parks: bool
    most_together: int
    # Before these messages come again, and before any deliver does.
    rest_seconds: float
    hold_seconds: float


def judge(before: FailureRecord, undone: Undone, *, handled: int) -> Setback:
    """`handled` counts the messages that the turn acked, unless it failed."""
    if undone.has_new:
        before = FailureRecord(before.failures)
    is_doubted = not (handled or before.credit)
    now = before.after_handling(handled) if handled else before.after_failing()
    attempts = undone.attempts_alone
    spends = attempts is not None and (attempts == 0 or not is_doubted)
    attempts = (attempts or 0) + spends
    is_only = undone.messages == 1 and not undone.others_fail
    is_hopeless = is_only and now.is_ill and now.failing_seconds >= HOPELESS_SECONDS
    if is_hopeless or (spends and attempts >= MOST_ATTEMPTS):
        # The failures were that message's.
        return Setback(FailureRecord(credit=now.credit), spends, True, 1, 0, 0)

    rest, hold = _doubling(attempts), 0.0
    if is_doubted:
        rest = min(_doubling(now.failures), _SHORTEST_LONG_REST_SECONDS)
        rest = min(max(rest, now.failing_seconds / 4), _LONGEST_REST_SECONDS)
        hold = 0 if is_only else min(_doubling(now.failures), _LONGEST_HOLD_SECONDS)
    # So that a fleet does not return to its model all at once.
    jitter = random.uniform(1, 1.25)
    return Setback(now, spends, False, (undone.messages + 1) // 2, rest * jitter, hold * jitter)


def _doubling(times: int) -> float:
    return float(2 ** min(max(times - 1, 0), 16))
