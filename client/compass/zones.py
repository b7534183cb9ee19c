"""Time zones as people name them, which the API, the console and MCP share."""

from functools import cache
from zoneinfo import ZoneInfo, available_timezones


def zone_named(typed: str) -> ZoneInfo:
    """In any case, and UTC if it is blank. Raises ValueError."""
    if (name := _names().get(typed.strip().lower().replace(" ", "_") or "utc")) is None:
        raise ValueError(
            f"There is no time zone {typed[:80]!r}. Give a name such as Europe/Berlin, or UTC."
        )
    return ZoneInfo(name)


@cache
def _names() -> dict[str, str]:
    # `localtime` is whatever a machine is set to, and a fleet has several.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
