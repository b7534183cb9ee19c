"""The limit on posts: a token bucket for each key, kept by each API process."""

import time
from collections.abc import Callable

from cachetools import TTLCache

from compass_core.errors import ResourceExhausted

_MOST_BUCKETS = 200_000


class PostRate:
    def __init__(
        self, rate: float, burst: int, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rate = rate
        self._burst = burst
        self._clock = clock
        # A bucket that has had time to fill is the same as none, so it is dropped.
        self._buckets: TTLCache[str, tuple[float, float]] = TTLCache(
            _MOST_BUCKETS, burst / rate, clock
        )

    def take(self, key_id: str) -> None:
        now = self._clock()
        tokens, counted_at = self._buckets.get(key_id, (self._burst, now))
        tokens = min(self._burst, tokens + (now - counted_at) * self._rate)
        if tokens < 1:
            wait = (1 - tokens) / self._rate
            raise ResourceExhausted(
                f"This key is over its rate limit of {self._rate:g} posts a second, in bursts of "
                f"{self._burst}. Nothing was posted. Try again in {wait:.3f} s.",
                retry_after=wait,
            )
        self._buckets[key_id] = tokens - 1, now
