"""Which faults strike, where and for how long. The seed alone decides."""

from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

from chaos.readers import LISTENERS

_SERVICES = ("api", "worker", "sweeper")

# Each kind of fault, and the targets among which it chooses.
KINDS = {
    **{f"kill_{each}": (f"{each}-1", f"{each}-2") for each in _SERVICES},
    **{f"freeze_{each}": (f"{each}-1", f"{each}-2") for each in _SERVICES},
    "kill_redis": ("redis",),
    "freeze_redis": ("redis",),
    "empty_redis": ("redis",),
    "cut_redis": ("redis",),
    "kill_postgres": ("postgres",),
    "cut_postgres": ("postgres",),
    "cut_clients": ("proxy",),
    "reconnect_all": ("proxy",),
    "stall_listener": tuple(f"listener-{number + 1}" for number in range(LISTENERS)),
}

# Some freezes outlast the 5 s after which PostgreSQL ends a transaction and a node gives up Redis.
_LONG_SHARE = 0.2


class Strike(NamedTuple):
    kind: str
    target: str
    # From the start of its burst.
    delay: float
    seconds: float


def bursts(seed: int, kinds: list[str], overlap: int) -> Iterator[list[Strike]]:
    """Faults that strike together: from half of `overlap` to all of it."""
    rng = Random(f"{seed} schedule")
    strikes = _strikes(rng, kinds)
    while True:
        yield list(islice(strikes, rng.randint(max(1, overlap // 2), overlap)))


def _strikes(rng: Random, kinds: list[str]) -> Iterator[Strike]:
    """Dealt like cards, so that every kind comes once before any comes again."""
    while True:
        for kind in rng.sample(kinds, len(kinds)):
            is_long = kind.startswith(("freeze", "stall")) and rng.random() < _LONG_SHARE
            seconds = rng.uniform(5, 7) if is_long else rng.uniform(0.1, 2)
            yield Strike(kind, rng.choice(KINDS[kind]), rng.uniform(0, 1.5), seconds)
