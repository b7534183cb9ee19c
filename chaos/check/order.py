"""Whether one order of each channel's posts explains what every agent and author saw."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter

from chaos.history import Post, latest


class Order:
    def __init__(self, posts: Iterable[Post]) -> None:
        self._followers: dict[int, set[int]] = defaultdict(set)
        answered: dict[tuple[int, int], Post] = {}
        for post in sorted(posts, key=attrgetter("invoked")):
            previous = answered.get((post.author, post.channel))
            if previous is not None and latest(previous.completed) < post.invoked:
                self._followers[previous.number].add(post.number)
            if post.completed is not None:
                answered[post.author, post.channel] = post

    def saw(self, numbers: Iterable[int]) -> None:
        """The delivers of one channel, in the order in which one agent first got them."""
        for earlier, later in pairwise(numbers):
            self._followers[earlier].add(later)

    def contradictions(self) -> Iterator[tuple[int, int]]:
        """The "came before" pairs that close a cycle, found depth first."""
        finished: set[int] = set()
        for root in sorted(self._followers):
            path = {} if root in finished else {root: self._after(root)}
            while path:
                number = next(reversed(path))
                follower = next(path[number], None)
                if follower is None:
                    finished.add(path.popitem()[0])
                elif follower in path:
                    yield number, follower
                elif follower not in finished:
                    path[follower] = self._after(follower)

    def _after(self, number: int) -> Iterator[int]:
        return iter(sorted(self._followers.get(number, ())))
