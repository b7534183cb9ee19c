"""A history, sorted by what each record is about."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf
from operator import attrgetter

from chaos.check.periods import facts_of
from chaos.history import (
    EVERYWHERE,
    Ack,
    Change,
    Errand,
    ErrandPost,
    Fault,
    Inbox,
    OpenTurn,
    Post,
    Receipt,
    Record,
    Start,
    Stored,
    Surprise,
)


class Evidence:
    def __init__(self, history: Iterable[Record]) -> None:
        self.start = Start(0, ())
        self.changes: list[Change] = []
        self.faults: list[Fault] = []
        self.inboxes: list[Inbox] = []
        self.surprises: list[Surprise] = []
        self.errands: list[Errand] = []
        self.errand_posts: dict[str, list[ErrandPost]] = defaultdict(list)
        # By post.
        self.posts: dict[int, Post] = {}
        self.stored: dict[int, list[Stored]] = defaultdict(list)
        self.routed_by: dict[int, float] = defaultdict(lambda: inf)
        # By agent. Receipts are in order of arrival.
        self.receipts: dict[int, list[Receipt]] = defaultdict(list)
        self.acked: dict[int, set[int]] = defaultdict(set)
        self.turns: dict[int, list[OpenTurn]] = defaultdict(list)
        for record in history:
            self._file(record)
        for receipts in self.receipts.values():
            receipts.sort(key=attrgetter("at"))
        self.facts = facts_of(self.changes)

    def is_surely_held(self, post: Post, until: float) -> bool:
        """Whether its author was paused all the time from its call until then."""
        return self.facts["paused", post.author, EVERYWHERE].surely_held(post.invoked, until)

    def may_be_held(self, post: Post) -> bool:
        """A pause also holds what its author posted earlier, if that is not yet routed."""
        paused = self.facts["paused", post.author, EVERYWHERE]
        return paused.maybe_held(post.invoked, self.routed_by[post.number])

    def _file(self, record: Record) -> None:
        match record:
            case Receipt():
                for agent in record.agents:
                    self.receipts[agent].append(record)
                for number, _ in record.mail:
                    self.routed_by[number] = min(self.routed_by[number], record.at)
            case Ack():
                self.acked[record.agent].update(record.posts)
            case OpenTurn():
                self.turns[record.agent].append(record)
            case Post():
                self.posts[record.number] = record
            case Stored():
                self.stored[record.post].append(record)
            case Change():
                self.changes.append(record)
            case Inbox():
                self.inboxes.append(record)
            case Errand():
                self.errands.append(record)
            case ErrandPost():
                self.errand_posts[record.label].append(record)
            case Fault():
                self.faults.append(record)
            case Surprise():
                self.surprises.append(record)
            case Start():
                self.start = record
