"""Tells which message each post answers, and when agents are multiplying each other's posts.

Work may fan out, but its answers go back to whoever asked. In a storm, the agents that answered a
post go on to answer each other's answers, several to each. Such a post is an *echo*.

Which message a post answers is a guess, and a slow agent echoes long after the others have run on.
So agents that answer everything are also known by a count of what they read and posted.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from compass_core.settings import DEFAULT_HOP_BUDGET

# A chain is held at 20 echoes. Any other post cools it, so strays never add up.
_HEAT_OF_ECHO = 20
_MOST_HEAT = 20 * _HEAT_OF_ECHO
# For agents that multiply posts with no echo, and seem to hand out work.
_DEEP_HOPS = 5
_MOST_DEEP_POSTS = 10_000
# So many posts for one job are taken to be notes on it.
_MOST_NOTES = 3
# The lengths at which a chain is tallied. Each agent still answers all that had reached it, so
# three then stop within 500 posts, and thirty within 5,000.
TALLIED_POSTS = range(150, 400)
_LEAST_POSTS_TO_JUDGE = 4


class Read(NamedTuple):
    """A message that an agent had read when it posted."""

    id: str
    cause_id: str | None
    root_id: str
    hops: int
    # Another agent answered the same message as this one did.
    is_one_of_several: bool
    is_steer: bool
    # Its author is the agent's parent, or has handed out work in this chain.
    is_from_manager: bool


class Answer(NamedTuple):
    author_id: str
    cause: Read
    hops: int
    is_echo: bool
    # The agent has posted well over what it read, as a manager does.
    hands_out_work: bool
    is_first_of_turn: bool


@dataclass(slots=True)
class Tally:
    """Of a chain in one channel, by author."""

    posts: Counter[str] = field(default_factory=Counter)
    # Others' posts, but for those that it has yet to ack.
    passed: Counter[str] = field(default_factory=Counter)

    def shows_storm(self) -> bool:
        if self.posts.total() not in TALLIED_POSTS or len(self.posts) < 3:
            return False
        answer_everything = (
            posts >= max(_LEAST_POSTS_TO_JUDGE, self.passed[author_id] * 3 / 4)
            for author_id, posts in self.posts.items()
        )
        # A manager does too, so it takes two.
        return sum(answer_everything) > 1


@dataclass(slots=True)
class Chain:
    heat: int = 0
    deep_posts: int = 0
    is_held: bool = False
    # Its width is some agent's doing, so a tally proves nothing.
    handed_out_by: str | None = None
    deep_turns: int = 0
    # When they were last counted. A pair is given as many turns as three.
    authors: int = 3

    def add(
        self, answer: Answer, hop_budget: int, tally: Tally, count_authors: Callable[[], int]
    ) -> bool:
        """Whether to hold it as part of a storm. A larger budget than usual allows more."""
        self.heat = self.heat + _HEAT_OF_ECHO if answer.is_echo else max(0, self.heat - 1)
        self.deep_posts += answer.hops >= _DEEP_HOPS
        share = max(self.heat / _MOST_HEAT, self.deep_posts / _MOST_DEEP_POSTS)
        self.is_held |= share >= max(1, hop_budget / DEFAULT_HOP_BUDGET)
        if answer.hands_out_work:
            self.handed_out_by = answer.author_id
        self.deep_turns += answer.is_first_of_turn and answer.hops >= _DEEP_HOPS
        if self.handed_out_by is None and not self.is_held:
            is_tallied = hop_budget <= DEFAULT_HOP_BUDGET and tally.shows_storm()
            self.is_held = is_tallied or self._has_too_many_turns(hop_budget, count_authors)
        was_held = self.is_held
        # Every post of a loop may start another loop, so its whole chain stops with it.
        self.is_held |= answer.hops > hop_budget
        return was_held

    def _has_too_many_turns(self, hop_budget: int, count_authors: Callable[[], int]) -> bool:
        """Agents that answer stale mail go deeper only slowly, so a turn counts as a hop."""
        turns_each = max(hop_budget, DEFAULT_HOP_BUDGET)
        if self.deep_turns > turns_each * self.authors:
            self.authors = max(self.authors, count_authors())
        return self.deep_turns > turns_each * self.authors


def _calls_for_work(read: Sequence[Read]) -> list[Read]:
    """A manager's posts, or else lone answers, unless others go deeper than answers to them."""
    deepest = max(each.hops for each in read)
    jobs = [each for each in read if each.is_from_manager]
    for calls in jobs, [each for each in read if not each.is_one_of_several]:
        if any(each.hops + 1 >= deepest for each in calls):
            return calls
    return []


def match(
    author_id: str,
    read: Sequence[Read],
    answers: dict[str | None, Counter[str]],
    *,
    is_backlog: bool = False,
) -> Answer:
    """Pick a post's cause from `read`, which is oldest first, and add the post to `answers`.

    That counts, for each message and its cause, the answers to it by each agent. A backlog is not
    one batch, but all that the agent has yet to ack, which it works through in order.
    """
    calls = [each for each in read if each.is_steer]
    if not (calls or is_backlog):
        calls = _calls_for_work(read)
    posts = 1 + sum(answers[each.id][author_id] for each in read)
    writes_notes = calls and posts <= max(_MOST_NOTES, len(read) * 2 / 3)
    candidates = calls if writes_notes else [*calls, *read]
    unanswered = (each for each in candidates if not answers[each.id][author_id])
    cause = next(unanswered, (calls or read)[-1])
    answerers = answers[cause.id]
    answerers[author_id] += 1
    return Answer(
        author_id,
        cause,
        # Others' answers to the same call were only read in passing, and deepen nothing.
        1 + max(each.hops for each in (calls if cause in calls else read)),
        len(answerers) > 1 and not answerers.keys().isdisjoint(answers[cause.cause_id]),
        posts >= len(read) + _MOST_NOTES,
        posts == 1,
    )
