"""What the checker allows, and what it finds."""

from collections import Counter
from dataclasses import dataclass, field

from chaos.history import Fault

VIOLATIONS = (
    "lost",
    "not_owed",
    "stored_twice",
    "out_of_order",
    "wrong_kind",
    "unsettled",
    "mid_turn",
    "late_steers",
    "garbled",
    "crossed",
    "unanswered",
    "answered_twice",
    "fired_early",
    "surprises",
)

_MOST_EXAMPLES = 5


@dataclass(frozen=True)
class Limits:
    """In seconds. These depend on the machine; the other promises do not."""

    recovery: float = 5
    steer: float = 2


@dataclass
class Verdict:
    seed: int | None = None
    posts: int = 0
    # Those surely made while their author was paused.
    held_posts: int = 0
    changes: int = 0
    errands: int = 0
    # Pairs of an agent and a post that it got, and further receipts of those.
    deliveries: int = 0
    repeats: int = 0
    steers: int = 0
    # The pairs that had to arrive. The rest raced a change, and could have gone either way.
    required: int = 0
    # The steers that no fault excused, and the turns in which a deliver would have been seen.
    timed_steers: int = 0
    watched_turns: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)
    recovery_seconds: dict[Fault, float] = field(default_factory=dict)

    def blame(self, violation: str, example: str) -> None:
        self.counts[violation] += 1
        if self.counts[violation] <= _MOST_EXAMPLES:
            self.examples.append(f"{violation}: {example}")
