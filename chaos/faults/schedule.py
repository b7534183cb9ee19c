"""Which faults strike, where, how and for how long. The seed alone decides."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from chaos.load.cast import MORTALS
from chaos.load.readers import LISTENERS


class Kind(NamedTuple):
    """What a strike of this kind chooses among."""

    targets: tuple[str, ...]
    manners: tuple[str, ...] = ("",)


def _numbered(name: str, count: int = 2) -> tuple[str, ...]:
    return tuple(f"{name}-{number + 1}" for number in range(count))


def _partition(store: str) -> Kind:
    # The nodes count twice, since they have the most to lose.
    services = [name for each in ("api", *_SERVICES) for name in _numbered(each)]
    ways = "requests", "answers", "both"
    return Kind(
        tuple(f"{service}/{store}" for service in services),
        tuple(f"{way} {healing}" for way in ways for healing in ("delivered", "reset")),
    )


_SERVICES = ("api", "worker", "sweeper")
_REDIS, _POSTGRES, _MORTALS = Kind(("redis",)), Kind(("postgres",)), _numbered("mortal", MORTALS)

KINDS = {
    **{f"kill_{each}": Kind(_numbered(each)) for each in _SERVICES},
    **{f"freeze_{each}": Kind(_numbered(each)) for each in _SERVICES},
    "kill_redis": _REDIS,
    "freeze_redis": _REDIS,
    "empty_redis": _REDIS,
    "cut_redis": _REDIS,
    "readonly_redis": _REDIS,
    "partition_redis": _partition("redis"),
    "kill_postgres": _POSTGRES,
    "freeze_postgres": _POSTGRES,
    "cut_postgres": _POSTGRES,
    "readonly_postgres": Kind(("postgres",), ("reloaded", "reconnected")),
    "partition_postgres": _partition("postgres"),
    "cut_clients": Kind(("proxy",)),
    "reconnect_all": Kind(("proxy",)),
    "stall_listener": Kind(_numbered("listener", LISTENERS)),
    "kill_agent": Kind(_MORTALS),
    "displace_agent": Kind(_MORTALS),
    "revoke_key": Kind(_MORTALS),
    "outage_workers": Kind(("workers",), ("killed", "frozen")),
    "outage_store": Kind(("postgres", "redis"), ("killed", "frozen")),
}

# Some of these outlast the 5 s after which PostgreSQL ends a transaction and a node gives up Redis.
_MAY_BE_LONG = ("freeze", "stall", "partition")
_LONG_SHARE = 0.2
# Of the decks after the first, those that have a given outage.
_OUTAGE_SHARE = 0.15


class Strike(NamedTuple):
    kind: str
    target: str
    manner: str
    # From the start of its burst.
    delay: float
    seconds: float


def bursts(seed: int, kinds: list[str], overlap: int) -> Iterator[list[Strike]]:
    """Faults that strike together: from half of `overlap` to all of it.

    An outage strikes alone, so that no other fault excuses what fails to arrive during it.
    """
    rng = Random(f"{seed} schedule")
    burst: list[Strike] = []
    size = 0
    for kind in _dealt(rng, kinds):
        if _is_outage(kind):
            if burst:
                yield burst
            burst, size = [], 1
        elif not burst:
            size = rng.randint(max(1, overlap // 2), overlap)
        burst.append(_strike(rng, kind))
        if len(burst) == size:
            yield burst
            burst = []


def _dealt(rng: Random, kinds: list[str]) -> Iterator[str]:
    """Like cards, so that every kind comes once before any comes again."""
    deck = kinds
    while True:
        yield from rng.sample(deck, len(deck))
        deck = [kind for kind in kinds if not _is_outage(kind) or rng.random() < _OUTAGE_SHARE]


def _strike(rng: Random, kind: str) -> Strike:
    target, manner = (rng.choice(choices) for choices in KINDS[kind])
    if _is_outage(kind):
        return Strike(kind, target, manner, 0, rng.uniform(13, 15))
    is_long = kind.startswith(_MAY_BE_LONG) and rng.random() < _LONG_SHARE
    seconds = rng.uniform(5, 7) if is_long else rng.uniform(0.1, 2)
    return Strike(kind, target, manner, rng.uniform(0, 1.5), seconds)


def _is_outage(kind: str) -> bool:
    return kind.startswith("outage")
