"""A Celery worker whose one task says when it started."""

import os
import time
from functools import cache

import redis

from bench.systems.per_recipient_worker import work

STARTS = "starts"


@cache
def _redis() -> redis.Redis:
    return redis.Redis.from_url(os.environ["REDIS_URL"])


def note_start(text: str) -> None:
    at = time.perf_counter()  # One clock for all the processes of a machine.
    _redis().rpush(STARTS, f"{at} {text}")


if __name__ == "__main__":
    work(note_start)
