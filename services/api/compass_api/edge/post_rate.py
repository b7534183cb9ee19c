"""The limit on posts: a token bucket for each key, which all API processes share through Redis.

Each process has a copy, which can only be too full. It spends a little from a well-filled copy
without asking, so that most posts never wait for Redis. Without Redis the copy is all there is.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import redis.asyncio as redis
from cachetools import TTLCache

from compass_api.batching.batcher import Batcher
from compass_core.broker.availability import Availability
from compass_core.broker.redis_keys import RedisKeys
from compass_core.errors import ResourceExhausted
from compass_core.settings import Settings

_MOST_BUCKETS = 200_000
# Of a burst. Should the bucket turn out to have been empty, it owes these.
_UNASKED_SHARE = 0.02
_REPORT_SECONDS = 0.2
_CALL_SECONDS = 0.5

# The arguments are the rate and the burst, then for each bucket the tokens spent and those wanted.
# It answers for each with the tokens that it had for those wanted, in thousandths.
_SCRIPT = """
local rate, burst, time, answers = tonumber(ARGV[1]), tonumber(ARGV[2]), redis.call('TIME'), {}
local now = time[1] + time[2] / 1e6
for i, key in ipairs(KEYS) do
    local tokens, at = unpack(redis.call('HMGET', key, 'tokens', 'at'))
    tokens = tokens and math.min(burst, tokens + math.max(0, now - at) * rate) or burst
    tokens = tokens - ARGV[2 * i + 1]
    answers[i] = math.floor(tokens * 1000)
    tokens = tokens - math.max(0, math.min(math.floor(tokens), ARGV[2 * i + 2]))
    redis.call('HSET', key, 'tokens', tokens, 'at', now)
    redis.call('PEXPIRE', key, math.min(math.ceil((burst - tokens) / rate * 1000), 1e12))
end
return answers
"""


class PostRate:
    def __init__(
        self,
        settings: Settings,
        client: redis.Redis,
        availability: Availability,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._rate, self._burst = settings.post_rate, settings.post_burst
        self._keys = RedisKeys(settings.redis_prefix)
        self._redis = client
        self._availability = availability
        self._clock = clock
        # A bucket that has had time to fill is the same as none, so it is dropped.
        self._copies: TTLCache[str, tuple[float, float]] = TTLCache(
            _MOST_BUCKETS, self._burst / self._rate, clock
        )
        self._unreported = Counter[str]()
        self._next_report: asyncio.TimerHandle | None = None
        self._asking = Batcher(self._ask, most=1_000)

    async def take(self, key_id: str) -> None:
        tokens = self._tokens(key_id)
        is_safe = self._unreported[key_id] + 1 <= self._burst * _UNASKED_SHARE
        if is_safe and 2 * tokens > self._burst:
            if self._next_report is None:
                loop = asyncio.get_running_loop()
                self._next_report = loop.call_later(_REPORT_SECONDS, self._report)
            self._unreported[key_id] += 1
            self._keep(key_id, tokens - 1)
            return
        if tokens >= 1:
            tokens = await self._asking.submit(None, (key_id, 1), sender=key_id)
        if tokens < 1:
            wait = (1 - tokens) / self._rate
            raise ResourceExhausted(
                f"This key is over its rate limit of {self._rate:g} posts a second, in bursts of "
                f"{self._burst}. Nothing was posted. Try again in {wait:.3f} s.",
                retry_after=wait,
            )

    async def finish(self) -> None:
        self._report()
        await self._asking.finish()

    def _tokens(self, key_id: str) -> float:
        now = self._clock()
        tokens, counted_at = self._copies.get(key_id, (self._burst, now))
        return min(self._burst, tokens + (now - counted_at) * self._rate)

    def _keep(self, key_id: str, tokens: float) -> None:
        self._copies[key_id] = tokens, self._clock()

    def _report(self) -> None:
        self._next_report = None
        for key_id in self._unreported:
            self._asking.submit(None, (key_id, 0), sender=key_id)

    async def _ask(self, _: None, asked: list[tuple[str, int]]) -> list[float]:
        """The tokens that each finds. Where that is one or more, it has taken those it wanted."""
        wanted = Counter[str]()
        for key_id, count in asked:
            wanted[key_id] += count
        shared = await self._take_shared(wanted)
        tokens = {
            key_id: shared[key_id] - self._unreported[key_id] if shared else self._tokens(key_id)
            for key_id in wanted
        }
        found = []
        for key_id, count in asked:
            found.append(tokens[key_id])
            tokens[key_id] -= count * (tokens[key_id] >= 1)
        for key_id, left in tokens.items():
            self._keep(key_id, left)
        return found

    async def _take_shared(self, wanted: Counter[str]) -> dict[str, float]:
        """Empty if Redis cannot say."""
        arguments = [n for key in wanted for n in (self._unreported.pop(key, 0), wanted[key])]
        if not self._availability.is_failing:
            buckets = map(self._keys.post_tokens, wanted)
            with suppress(redis.RedisError, OSError):
                async with asyncio.timeout(_CALL_SECONDS):
                    answers = await self._redis.eval(
                        _SCRIPT, len(wanted), *buckets, self._rate, self._burst, *arguments
                    )
                return {key: each / 1000 for key, each in zip(wanted, answers, strict=True)}
        return {}
