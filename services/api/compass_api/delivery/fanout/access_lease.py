"""Decides whether a workspace's mail may be handed over, from recent looks at its access version.

A change of access bumps the version in its own transaction. The node polls it, straight from
PostgreSQL, so the change bites within two seconds whatever becomes of Redis.
"""

import time
from collections import deque
from collections.abc import Callable


class AccessLease:
    __slots__ = ("_hurry", "_looks", "_trust", "_waiting", "floor", "keys_checked_at", "latest")

    def __init__(self, trust_seconds: float, hurry: Callable[[], None]) -> None:
        """`hurry` asks for a poll at once."""
        self._trust = trust_seconds
        self._hurry = hurry
        self._waiting: set[Callable[[], None]] = set()
        self.start_afresh()

    def start_afresh(self) -> None:
        # Mail judged at an earlier version must be judged again.
        self.floor = 0
        # The newest version seen anywhere, and the one at which the readers' keys were checked.
        self.latest = 0
        self.keys_checked_at: int | None = None
        self._looks: deque[tuple[float, int]] = deque(maxlen=16)

    def saw(self, version: int) -> None:
        self.latest = max(self.latest, version)

    def admit(self, key_checked_at: int) -> None:
        """Count in a new reader, whose key may have been checked before the others'."""
        if self.keys_checked_at is None or key_checked_at < self.keys_checked_at:
            self.keys_checked_at = key_checked_at

    def looked(self, started_at: float, since: int, version: int) -> None:
        """Record a poll that has checked every key revoked between the two versions."""
        self._looks.append((started_at, version))
        self.saw(version)
        if self.keys_checked_at is not None and self.keys_checked_at >= since:
            self.keys_checked_at = max(version, self.keys_checked_at)
        waiting, self._waiting = self._waiting, set()
        for wake in waiting:
            wake()

    def after_next_look(self, wake: Callable[[], None]) -> None:
        self._waiting.add(wake)
        self._hurry()

    def is_valid(self) -> bool:
        looks, now = self._looks, time.monotonic()
        while looks and now - looks[0][0] > self._trust:
            looks.popleft()
        if not looks or self.keys_checked_at is None or self.keys_checked_at < self.latest:
            return False
        # The oldest look that can be trusted, so constant change does not void all mail in flight.
        self.floor = looks[0][1]
        return True
