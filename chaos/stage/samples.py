"""Each service's memory and each table's size, over a steady run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import attrgetter

import psutil

from chaos.history import Sample
from chaos.stage.fleet import Fleet

_TABLE_SIZES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"
_COLUMNS = 6
_MIB = 2**20


def take(fleet: Fleet, at: float) -> Sample:
    tables = dict(fleet.inspect(_TABLE_SIZES))
    memory = {child.name: _resident_bytes(child.pid) for child in (*fleet.services, fleet.redis)}
    return Sample(at, memory, tables)


def _resident_bytes(pid: int) -> int:
    """With the processes that it forked."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in parent, *parent.children(recursive=True):
            total += process.memory_info().rss
    return total


def table(samples: Sequence[Sample]) -> Iterator[str]:
    """Markdown: the most MiB in each part of the run. Tables that never changed are left out."""
    count = min(_COLUMNS, len(samples))
    parts = [
        samples[len(samples) * index // count : len(samples) * (index + 1) // count]
        for index in range(count)
    ]
    yield "| Most MiB, up to | " + " | ".join(f"{part[-1].at:.0f} s" for part in parts) + " |"
    yield "|---" * (count + 1) + "|"
    for label, sizes in (
        ("memory", attrgetter("memory_bytes")),
        ("table", attrgetter("table_bytes")),
    ):
        for name in sorted(sizes(samples[0])):
            if label == "memory" or len({sizes(sample)[name] for sample in samples}) > 1:
                peaks = (max(sizes(sample)[name] for sample in part) / _MIB for part in parts)
                yield f"| {name} {label} | " + " | ".join(f"{peak:.2f}" for peak in peaks) + " |"
