"""Judges a history against docs/guarantees.md. It sees nothing else, and has no side effects.

A client cannot see when a post was routed, only that it was after the call began and before
anybody got it. Whatever holds at some moment of that window is allowed, and whatever holds
throughout it is required.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

from chaos.check.calm import Calm
from chaos.check.errands import judge_errands
from chaos.check.evidence import Evidence
from chaos.check.order import Order
from chaos.check.periods import Periods
from chaos.check.recovery import recovery_seconds
from chaos.check.timing import SteerClock, judge_turns
from chaos.check.verdict import Limits, Verdict
from chaos.history import EVERYWHERE, Post, Receipt, Record

# How long mail that was routed before a loss of access may still be handed over.
_GRACE_SECONDS = 2
# The most time without a fault that mail spends between a node and an agent that is reading.
_TRANSIT_SECONDS = 10


@dataclass
class _Arrivals:
    """What one agent got from one channel."""

    agent: int
    participates: Periods
    subscribed: Periods
    # Its pauses, and the times in which its key was revoked.
    barred: tuple[Periods, Periods]
    # By post, in order of arrival: when it first came as that kind.
    delivers: dict[int, float] = field(default_factory=dict)
    steers: dict[int, float] = field(default_factory=dict)
    acked: set[int] = field(default_factory=set)
    not_owed: set[int] = field(default_factory=set)
    wrong_kind: set[int] = field(default_factory=set)


def check(history: Iterable[Record], limits: Limits) -> Verdict:
    evidence = Evidence(history)
    verdict = Verdict(seed=evidence.start.seed, changes=len(evidence.changes))
    for surprise in evidence.surprises:
        verdict.blame("surprises", f"{surprise.text} (at {surprise.at:.1f} s)")
    _MailChecker(evidence, limits, verdict).judge()
    judge_turns(evidence, verdict)
    judge_errands(evidence, verdict)
    _judge_what_is_stored(evidence, verdict)
    return verdict


def _judge_what_is_stored(evidence: Evidence, verdict: Verdict) -> None:
    for number, post in evidence.posts.items():
        forms = evidence.stored[number]
        if len(ids := {form.message_id for form in forms}) > 1:
            verdict.blame("stored_twice", f"post {number} has the ids {sorted(ids)}")
        if any(form.digest not in (None, post.digest) for form in forms):
            verdict.blame("garbled", f"post {number} was seen with another text, author or channel")
    for inbox in evidence.inboxes:
        if inbox.owed or inbox.parked:
            left = f"{inbox.owed} unacked and {inbox.parked} parked"
            verdict.blame("unsettled", f"agent {inbox.agent} ended with {left}")


class _MailChecker:
    """Holds what each agent got against what it was owed."""

    def __init__(self, evidence: Evidence, limits: Limits, verdict: Verdict) -> None:
        self._evidence = evidence
        self._verdict = verdict
        self._posts = evidence.posts
        self._routed_by = evidence.routed_by
        self._calm = Calm(evidence.faults)
        self._steer_clock = SteerClock(evidence, limits, verdict)
        self._order = Order(self._posts.values())
        self._accepted: dict[int, list[Post]] = defaultdict(list)
        # Of the posts that only the fleet can have delayed.
        self._done_at: dict[int, float] = {}
        for post in self._posts.values():
            if post.completed is not None:
                self._accepted[post.channel].append(post)
                verdict.posts += 1
                verdict.held_posts += evidence.is_surely_held(post, post.completed)
                if not evidence.may_be_held(post):
                    self._done_at[post.number] = post.completed

    def judge(self) -> None:
        evidence, verdict = self._evidence, self._verdict
        # One agent at a time, so that memory follows the posts and not the deliveries.
        for agent in sorted({agent for _, agent, _ in evidence.facts} | evidence.receipts.keys()):
            for channel, arrivals in self._arrivals_of(agent).items():
                self._judge_arrivals(arrivals)
                self._judge_absences(arrivals, self._accepted[channel])
        for earlier, later in self._order.contradictions():
            verdict.blame("out_of_order", f"post {earlier} is both before and after post {later}")
        done = ((self._posts[each].invoked, at) for each, at in self._done_at.items())
        verdict.recovery_seconds = recovery_seconds(evidence.faults, done)

    def _arrivals_of(self, agent: int) -> dict[int, _Arrivals]:
        facts, start = self._evidence.facts, self._evidence.start
        by_channel = {
            channel: _Arrivals(
                agent,
                facts["participates", agent, channel],
                facts["subscribed", agent, channel],
                (facts["paused", agent, EVERYWHERE], facts["revoked", agent, EVERYWHERE]),
                acked=set(self._evidence.acked[agent]),
            )
            for channel in sorted({post.channel for post in self._posts.values()})
        }
        is_neighbour = agent in start.neighbour_agents
        for receipt in self._evidence.receipts[agent]:
            since = receipt.since
            if receipt.at - since > _TRANSIT_SECONDS and agent not in start.deaf_agents:
                since = max(since, self._calm.rewind(receipt.at, _TRANSIT_SECONDS))
            for number, is_steer in receipt.mail:
                if (post := self._posts.get(number)) is None:
                    self._verdict.blame("not_owed", f"agent {agent} got what nobody posted")
                elif is_neighbour != (post.channel in start.neighbour_channels):
                    self._verdict.blame("crossed", f"agent {agent} got post {number}")
                else:
                    self._receive(by_channel[post.channel], post, is_steer, receipt, since)
        return by_channel

    def _receive(
        self, got: _Arrivals, post: Post, is_steer: bool, receipt: Receipt, since: float
    ) -> None:
        number, routed_by = post.number, self._routed_by[post.number]
        self._verdict.repeats += number in got.delivers or number in got.steers
        (got.steers if is_steer else got.delivers).setdefault(number, receipt.at)
        if receipt.acked:
            got.acked.add(number)
        # Access that ended before this moment cannot explain the receipt.
        needed_at = max(post.invoked, since - _GRACE_SECONDS)
        may_steer = got.agent in post.mentions and got.participates.maybe_held(
            post.invoked, routed_by
        )
        may_deliver = got.subscribed.maybe_held(needed_at, routed_by)
        if (
            got.agent == post.author
            or self._evidence.is_surely_held(post, receipt.at)
            or not got.participates.maybe_held(needed_at, receipt.at)
            or any(periods.surely_held(needed_at, receipt.at) for periods in got.barred)
            or not (may_steer or may_deliver)
        ):
            got.not_owed.add(number)
        elif not may_steer if is_steer else not may_deliver or self._must_steer(got, post):
            got.wrong_kind.add(number)

    def _must_steer(self, got: _Arrivals, post: Post) -> bool:
        return got.agent in post.mentions and got.participates.surely_held(
            post.invoked, self._routed_by[post.number]
        )

    def _judge_arrivals(self, got: _Arrivals) -> None:
        verdict, first_at = self._verdict, got.delivers | got.steers
        verdict.deliveries += len(first_at)
        verdict.steers += len(got.steers)
        for number in sorted(got.not_owed):
            verdict.blame("not_owed", f"agent {got.agent} got post {number}")
        for number in sorted(got.wrong_kind | (got.steers.keys() & got.delivers.keys())):
            kinds = ["steer"] * (number in got.steers) + ["deliver"] * (number in got.delivers)
            example = f"agent {got.agent} got post {number} as a {' and a '.join(kinds)}"
            verdict.blame("wrong_kind", example)
        for number, at in got.steers.items():
            self._steer_clock.judge(got.agent, self._posts[number], at)
        self._order.saw(got.delivers)
        if got.agent in self._evidence.start.prompt_agents:
            for number in first_at.keys() & self._done_at.keys():
                self._done_at[number] = max(self._done_at[number], first_at[number])

    def _judge_absences(self, got: _Arrivals, accepted: list[Post]) -> None:
        is_present = got.participates.holds_at_the_end()
        reached: dict[float, float] = {}
        for post in accepted:
            number = post.number
            if got.agent == post.author:
                continue
            period = got.subscribed.surely_begun(post.invoked)
            stays = period is not None and period.surely_until == inf
            # Nothing excuses a steer: a run brings everybody back, so none stays withheld.
            if (is_present and stays) or self._must_steer(got, post):
                is_missing = number not in got.acked
            elif period is not None and got.agent not in post.mentions:
                # Leaving excuses only the tail: delivers come in order, so a gap is a loss.
                if (until := period.surely_until) not in reached:
                    reached[until] = self._newest_deliver(got, before=until)
                if self._routed_by[number] >= reached[until]:
                    continue
                is_missing = number not in got.delivers and number not in got.steers
            else:
                continue
            self._verdict.required += 1
            if is_missing:
                self._verdict.blame("lost", f"agent {got.agent} is still owed post {number}")

    def _newest_deliver(self, got: _Arrivals, *, before: float) -> float:
        """When the newest post that had been delivered by then was invoked."""
        arrived = (number for number, at in got.delivers.items() if at < before)
        return max((self._posts[number].invoked for number in arrived), default=-inf)
