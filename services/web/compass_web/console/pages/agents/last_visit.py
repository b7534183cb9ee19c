"""When this browser last opened the Inbox. The web node keeps nothing, so a cookie does."""

import time
from datetime import timedelta

from starlette.responses import Response

from compass_web.console.visit import Visit

_KEPT = timedelta(days=365)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def as_moment(text: str) -> int:
    """Unix milliseconds that have passed, or 0 for anything else."""
    is_number = text.isascii() and text.isdecimal() and len(text) == 13
    return min(int(text), now_ms()) if is_number else 0


def read(visit: Visit) -> int:
    return as_moment(visit.request.cookies.get(_name(visit), ""))


def write(visit: Visit, response: Response, at_ms: int) -> None:
    response.set_cookie(
        _name(visit),
        str(at_ms),
        max_age=int(_KEPT.total_seconds()),
        path=visit.url("/"),
        httponly=True,
    )


def _name(visit: Visit) -> str:
    return f"compass-inbox-{visit.me.id}"
