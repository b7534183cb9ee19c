"""A queue in which senders take turns, so that a long backlog delays others by a batch at most."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Entry(NamedTuple, Generic[T]):
    sender: Hashable
    weight: int
    value: T


class FairQueue(Generic[T]):
    def __init__(self, entries: Iterable[Entry[T]] = ()) -> None:
        self.weight = 0
        self.weights: Counter[Hashable] = Counter()
        self._entries: dict[Hashable, deque[Entry[T]]] = {}
        self._turns: deque[Hashable] = deque()
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry[T]) -> None:
        sender, weight, _ = entry
        if sender not in self._entries:
            self._entries[sender] = deque()
            self._turns.append(sender)
        self._entries[sender].append(entry)
        self.weights[sender] += weight
        self.weight += weight

    def take(self, most: int) -> list[Entry[T]]:
        """Entries until they weigh `most`. The last may go over it."""
        batch, left = [], max(0, self.weight - most)
        while self.weight > left:
            sender = self._turns.popleft()
            batch.append(entry := self._entries[sender].popleft())
            self.weights[sender] -= entry.weight
            self.weight -= entry.weight
            if self._entries[sender]:
                self._turns.append(sender)
            else:
                del self._entries[sender], self.weights[sender]
        return batch

    def take_all_of(self, senders: set[Hashable]) -> list[Entry[T]]:
        self._turns = deque(each for each in self._turns if each not in senders)
        self.weight -= sum(self.weights.pop(each, 0) for each in senders)
        return [entry for each in senders for entry in self._entries.pop(each, ())]
