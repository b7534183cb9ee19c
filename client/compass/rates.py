"""The words for a limit, which the server, the command line and the console share."""

import math
import re
from decimal import Decimal

from compass.v1 import budgets_pb2 as pb

KINDS = {
    "posts": pb.LIMIT_KIND_POSTS,
    "turns": pb.LIMIT_KIND_TURNS,
    "tokens": pb.LIMIT_KIND_TOKENS,
    "cost": pb.LIMIT_KIND_COST,
}
KIND_NAMES = {value: name for name, value in KINDS.items()}

_PERIODS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_AMOUNT = re.compile(
    r"\$? *(?P<number>(?:\d{1,3}(?:[,_]\d{3})+|\d{1,18})(?:\.\d{1,9})?|\.\d{1,9})"
    r" *(?P<scale>[kmb]?) *(?:\$|usd)? *",
    re.IGNORECASE | re.ASCII,
)
_SCALES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


def parse_amount(typed: str) -> float | None:
    """Reads such as `500`, `1,000`, `2M` and `$0.50`."""
    if not (found := _AMOUNT.fullmatch(typed.strip())):
        return None
    return float(Decimal(re.sub("[,_]", "", found["number"])) * _SCALES[found["scale"].lower()])


def dollars(amount: float) -> str:
    """To the cent or, below one, to two digits."""
    places = 1 - math.floor(math.log10(amount)) if 0 < amount < 0.01 else 2
    return f"${amount:,.{places}f}"


def amount_in_words(kind: str, amount: float) -> str:
    return dollars(amount) if kind == "cost" else f"{amount:,.0f} {kind[:-1]}{'s' * (amount != 1)}"


def period_in_words(seconds: int) -> str:
    unit, size = next(each for each in _PERIODS.items() if seconds % each[1] == 0)
    return unit if seconds == size else f"{seconds // size} {unit}s"


def rate_in_words(kind: str, amount: float, period_seconds: int) -> str:
    """Such as "500 turns per day"."""
    return f"{amount_in_words(kind, amount)} per {period_in_words(period_seconds)}"


def limit_in_words(limit: pb.Limit) -> str:
    return rate_in_words(KIND_NAMES[limit.rate.kind], limit.rate.amount, limit.rate.period_seconds)
