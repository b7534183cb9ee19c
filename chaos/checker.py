"""Judges a history against docs/guarantees.md. It sees nothing else, and has no side effects.

A client cannot see when a post was routed, only that it was after the call began and before
anybody got it. Whatever holds at some moment of that window is allowed, and whatever holds
throughout it is required.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter

from chaos.history import Change, Fault, Post, Receipt, Record, Start, Stored, Surprise
from chaos.order import Order
from chaos.periods import Periods, facts_of
from chaos.recovery import recovery_seconds

VIOLATIONS = ("lost", "not_owed", "stored_twice", "out_of_order", "wrong_kind", "surprises")

# How long mail that was routed before a loss of access may still be handed over.
_GRACE_SECONDS = 2
_MOST_EXAMPLES = 5


@dataclass
class Verdict:
    seed: int | None = None
    posts: int = 0
    changes: int = 0
    # Pairs of an agent and a post that it got, and further receipts of those.
    deliveries: int = 0
    repeats: int = 0
    steers: int = 0
    # The pairs that had to arrive. The rest raced a change, and could have gone either way.
    required: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[str] = field(default_factory=list)
    recovery_seconds: dict[Fault, float] = field(default_factory=dict)

    def blame(self, violation: str, example: str) -> None:
        self.counts[violation] += 1
        if self.counts[violation] <= _MOST_EXAMPLES:
            self.examples.append(f"{violation}: {example}")


@dataclass
class _Inbox:
    """What one agent got from one channel."""

    agent: int
    participates: Periods
    subscribed: Periods
    # By post, in order of arrival: when it first came as that kind.
    delivers: dict[int, float] = field(default_factory=dict)
    steers: dict[int, float] = field(default_factory=dict)
    acked: set[int] = field(default_factory=set)
    not_owed: set[int] = field(default_factory=set)
    wrong_kind: set[int] = field(default_factory=set)


def check(history: Iterable[Record]) -> Verdict:
    return _Checker(history).judge()


class _Checker:
    def __init__(self, history: Iterable[Record]) -> None:
        self._verdict = Verdict()
        self._prompt_agents: set[int] = set()
        self._posts: dict[int, Post] = {}
        self._ids: dict[int, set[str]] = defaultdict(set)
        self._receipts: dict[int, list[Receipt]] = defaultdict(list)
        self._routed_by: dict[int, float] = defaultdict(lambda: inf)
        self._changes: list[Change] = []
        self._faults: list[Fault] = []
        for record in history:
            self._file(record)
        self._facts = facts_of(self._changes)
        self._order = Order(self._posts.values())
        self._accepted: dict[int, list[Post]] = defaultdict(list)
        self._done_at: dict[int, float] = {}
        for post in self._posts.values():
            if post.completed is not None:
                self._accepted[post.channel].append(post)
                self._done_at[post.number] = post.completed

    def _file(self, record: Record) -> None:
        match record:
            case Receipt():
                for agent in record.agents:
                    self._receipts[agent].append(record)
                for number, _ in record.mail:
                    self._routed_by[number] = min(self._routed_by[number], record.at)
            case Post():
                self._posts[record.number] = record
            case Stored():
                self._ids[record.post].add(record.message_id)
            case Change():
                self._changes.append(record)
            case Fault():
                self._faults.append(record)
            case Surprise():
                self._verdict.blame("surprises", f"{record.text} (at {record.at:.1f} s)")
            case Start():
                self._verdict.seed, self._prompt_agents = record.seed, set(record.prompt_agents)

    def judge(self) -> Verdict:
        verdict = self._verdict
        verdict.posts, verdict.changes = len(self._done_at), len(self._changes)
        # One agent at a time, so that memory follows the posts and not the deliveries.
        for agent in sorted({agent for _, agent, _ in self._facts} | self._receipts.keys()):
            for channel, inbox in self._inboxes(agent).items():
                self._judge_arrivals(inbox)
                self._judge_absences(inbox, self._accepted[channel])
        for number, ids in self._ids.items():
            if len(ids) > 1 and number in self._posts:
                verdict.blame("stored_twice", f"post {number} has the ids {sorted(ids)}")
        for earlier, later in self._order.contradictions():
            verdict.blame("out_of_order", f"post {earlier} is both before and after post {later}")
        verdict.recovery_seconds = recovery_seconds(
            self._faults, ((self._posts[each].invoked, at) for each, at in self._done_at.items())
        )
        return verdict

    def _inboxes(self, agent: int) -> dict[int, _Inbox]:
        facts = self._facts
        inboxes = {
            channel: _Inbox(
                agent, facts["participates", agent, channel], facts["subscribed", agent, channel]
            )
            for channel in sorted({post.channel for post in self._posts.values()})
        }
        for receipt in sorted(self._receipts[agent], key=attrgetter("at")):
            for number, is_steer in receipt.mail:
                if (post := self._posts.get(number)) is None:
                    self._verdict.blame("not_owed", f"agent {agent} got what nobody posted")
                else:
                    self._receive(inboxes[post.channel], post, is_steer, receipt)
        return inboxes

    def _receive(self, inbox: _Inbox, post: Post, is_steer: bool, receipt: Receipt) -> None:
        number, routed_by = post.number, self._routed_by[post.number]
        self._verdict.repeats += number in inbox.delivers or number in inbox.steers
        (inbox.steers if is_steer else inbox.delivers).setdefault(number, receipt.at)
        if receipt.acked:
            inbox.acked.add(number)
        # Access that ended before this moment cannot explain the receipt.
        needed_at = max(post.invoked, receipt.since - _GRACE_SECONDS)
        may_steer = inbox.agent in post.mentions and inbox.participates.maybe_held(
            post.invoked, routed_by
        )
        may_deliver = inbox.subscribed.maybe_held(needed_at, routed_by)
        if (
            inbox.agent == post.author
            or not inbox.participates.maybe_held(needed_at, receipt.at)
            or not (may_steer or may_deliver)
        ):
            inbox.not_owed.add(number)
        elif not may_steer if is_steer else not may_deliver or self._must_steer(inbox, post):
            inbox.wrong_kind.add(number)

    def _must_steer(self, inbox: _Inbox, post: Post) -> bool:
        return inbox.agent in post.mentions and inbox.participates.surely_held(
            post.invoked, self._routed_by[post.number]
        )

    def _judge_arrivals(self, inbox: _Inbox) -> None:
        verdict, first_at = self._verdict, inbox.delivers | inbox.steers
        verdict.deliveries += len(first_at)
        verdict.steers += len(inbox.steers)
        for number in sorted(inbox.not_owed):
            verdict.blame("not_owed", f"agent {inbox.agent} got post {number}")
        for number in sorted(inbox.wrong_kind | (inbox.steers.keys() & inbox.delivers.keys())):
            kinds = ["steer"] * (number in inbox.steers) + ["deliver"] * (number in inbox.delivers)
            example = f"agent {inbox.agent} got post {number} as a {' and a '.join(kinds)}"
            verdict.blame("wrong_kind", example)
        self._order.saw(inbox.delivers)
        if inbox.agent in self._prompt_agents:
            for number in first_at.keys() & self._done_at.keys():
                self._done_at[number] = max(self._done_at[number], first_at[number])

    def _judge_absences(self, inbox: _Inbox, accepted: list[Post]) -> None:
        # Mail for an agent that ends up outside the channel is withheld, not lost.
        is_present = inbox.participates.holds_at_the_end()
        reached: dict[float, float] = {}
        for post in accepted:
            number = post.number
            if inbox.agent == post.author:
                continue
            period = inbox.subscribed.surely_begun(post.invoked)
            stays = period is not None and period.surely_until == inf
            if is_present and (stays or self._must_steer(inbox, post)):
                is_missing = number not in inbox.acked
            elif period is not None and inbox.agent not in post.mentions:
                # Leaving excuses only the tail: delivers come in order, so a gap is a loss.
                if (until := period.surely_until) not in reached:
                    reached[until] = self._newest_deliver(inbox, before=until)
                if self._routed_by[number] >= reached[until]:
                    continue
                is_missing = number not in inbox.delivers and number not in inbox.steers
            else:
                continue
            self._verdict.required += 1
            if is_missing:
                self._verdict.blame("lost", f"agent {inbox.agent} is still owed post {number}")

    def _newest_deliver(self, inbox: _Inbox, *, before: float) -> float:
        """When the newest post that had been delivered by then was invoked."""
        arrived = (number for number, at in inbox.delivers.items() if at < before)
        return max((self._posts[number].invoked for number in arrived), default=-inf)
