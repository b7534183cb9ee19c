"""Spans and moments as a program gives them. Each is rounded up, so that nothing comes early."""

import math
import time
from datetime import datetime, timedelta

from compass_client._errors import InvalidArgument

# In seconds.
Span = float | timedelta
# A datetime, which is local unless it has a zone, or Unix seconds.
Moment = datetime | float

# The server refuses far less, and says why.
_MOST_MS = 2**62
_YEAR_2001_MS = 10**12


def span_ms(span: Span, name: str) -> int:
    return _milliseconds(span.total_seconds() if isinstance(span, timedelta) else span, name)


def moment_ms(moment: Moment, name: str) -> int:
    unix_ms = _milliseconds(moment.timestamp() if isinstance(moment, datetime) else moment, name)
    if unix_ms < _YEAR_2001_MS:
        raise InvalidArgument(f"`{name}` is decades ago. For seconds from now, use `delay`.")
    return unix_ms


def since_ms(since: Span | Moment | None) -> int:
    """A number is Unix seconds or, if that would be decades ago, seconds before now."""
    if since is None:
        return 0
    if isinstance(since, datetime):
        return max(int(since.timestamp() * 1000), 0)
    ms = span_ms(since, "since")
    return ms if ms >= _YEAR_2001_MS else max(time.time_ns() // 1_000_000 - ms, 0)


def _milliseconds(seconds: object, name: str) -> int:
    if not isinstance(seconds, int | float):
        raise TypeError(f"`{name}` is seconds or from `datetime`, not {type(seconds).__name__}.")
    if not seconds >= 0:
        raise InvalidArgument(f"`{name}` is {seconds}. Give a number of seconds from 0.")
    return math.ceil(min(seconds * 1000, _MOST_MS))
