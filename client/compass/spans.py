"""Spans of time as people write them, which the command line and the console share."""

import re

DAY = 86_400

_SECONDS_IN = {
    name: seconds
    for names, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3_600,
        "d day days": DAY,
        "w wk wks week weeks": 7 * DAY,
        "mo month months": 30 * DAY,
        "y yr yrs year years": 365 * DAY,
    }.items()
    for name in names.split()
}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER}) *([A-Za-z]+)[ ,]*")


def seconds_with_units(typed: str) -> float | None:
    """None unless it is such as `1h30m`."""
    if not typed or _PART.sub("", typed):
        return None
    total = 0.0
    for number, unit in _PART.findall(typed):
        if unit == "M":
            raise ValueError(
                f"{typed!r} is ambiguous. Write {number}m for minutes, or {number}mo for months."
            )
        if unit.lower() not in _SECONDS_IN:
            return None
        total += float(number) * _SECONDS_IN[unit.lower()]
    return total


def seconds_in(typed: str) -> float:
    """A bare number is seconds. The ValueError is for whoever typed it."""
    seconds = float(typed) if re.fullmatch(_NUMBER, typed) else seconds_with_units(typed)
    if seconds is None:
        raise ValueError(f"{typed!r} is not a span of time like 30, 90s, 5m or 1h30m.")
    return seconds


def span_in_words(ms: int) -> str:
    if ms < 1_000:
        return f"{max(ms, 0)} ms"
    return f"{ms / 1_000:.1f} s" if ms < 120_000 else f"{ms / 60_000:.0f} min"
