"""What follows a turn that left messages undone: who is to blame, and when to try again.

A failure cannot tell a bad message from an ill agent, whose model may be down. Only other turns
can, so a message is blamed only if one has gone well since anything began to fail.
"""

import random
from typing import NamedTuple

MOST_ATTEMPTS = 5
# A turn that went well vouches for this many failures after it.
_MOST_VOUCHED = 2 * MOST_ATTEMPTS
_ILL_AFTER = 5
_LONGEST_HOLD_SECONDS = 60
_SHORTEST_LONG_REST_SECONDS = 15
_LONGEST_REST_SECONDS = 3_600
_DAY_SECONDS = 24 * 3_600


class Health(NamedTuple):
    """Of an agent."""

    # In a row.
    failures: int = 0
    is_doubted: bool = False
    failing_seconds: float = 0

    @property
    def is_ill(self) -> bool:
        return self.is_doubted and self.failures >= _ILL_AFTER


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
    health: Health
    spends_attempt: bool
    parks: bool
    most_together: int
    # Before these messages come again, and before any deliver does.
    rest_seconds: float
    hold_seconds: float


def judge(before: Health, undone: Undone, *, went_well: bool) -> Setback:
    """A turn `went_well` if it did not fail, and acked something."""
    now = Health() if went_well else _after_failure(before, undone)
    attempts = undone.attempts_alone
    spends = attempts is not None and (attempts == 0 or not now.is_doubted)
    attempts = (attempts or 0) + spends
    is_only = undone.messages == 1 and not undone.others_fail
    is_hopeless = is_only and now.is_ill and now.failing_seconds >= _DAY_SECONDS
    if is_hopeless or (spends and attempts >= MOST_ATTEMPTS):
        # The failures were that message's.
        return Setback(Health(), spends, True, 1, 0, 0)

    rest, hold = _doubling(attempts), 0.0
    if now.is_doubted:
        rest = min(_doubling(now.failures), _SHORTEST_LONG_REST_SECONDS)
        rest = min(max(rest, now.failing_seconds / 4), _LONGEST_REST_SECONDS)
        hold = 0 if is_only else min(_doubling(now.failures), _LONGEST_HOLD_SECONDS)
    # So that a fleet does not return to its model all at once.
    jitter = random.uniform(1, 1.25)
    return Setback(now, spends, False, (undone.messages + 1) // 2, rest * jitter, hold * jitter)


def _after_failure(before: Health, undone: Undone) -> Health:
    failures = before.failures + 1
    is_doubted = before.is_doubted or undone.has_new or failures > _MOST_VOUCHED
    return Health(failures, is_doubted, 0 if undone.has_new else before.failing_seconds)


def _doubling(times: int) -> float:
    return float(2 ** min(max(times - 1, 0), 16))
