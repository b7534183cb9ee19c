"""The metrics that are written for every stream of a fan-out.

prometheus_client takes locks and walks the buckets for each value. Here only the event loop
writes, so nothing is locked, and a batch's messages go into their buckets a run at a time.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from compass_core.mail.offers import NO_OFFER, BatchPart
from compass_core.observe.telemetry import LATENCY_BUCKETS, STAGE_HELP, STAGE_SECONDS

_BOUNDS = [floatToGoString(bound) for bound in (*LATENCY_BUCKETS, "inf")]  # type: ignore[no-untyped-call]
_SPANS = list(pairwise((0, *LATENCY_BUCKETS, float("inf"))))


class Durations:
    """One series of a histogram."""

    __slots__ = ("_counts", "_sum")

    def __init__(self) -> None:
        self._counts = [0] * len(_BOUNDS)
        self._sum = 0.0

    def observe(self, seconds: float) -> None:
        self._counts[bisect_left(LATENCY_BUCKETS, seconds)] += 1
        if seconds > 0:  # Another machine's clock may be ahead.
            self._sum += seconds

    def observe_since(self, starts: list[float], now: float) -> None:
        """Observe the time since each of `starts`, which ascend."""
        index, end = 0, len(starts)
        while index < end:
            bucket = bisect_left(LATENCY_BUCKETS, now - starts[index])
            after = end
            if bucket:
                after = bisect_left(starts, now - LATENCY_BUCKETS[bucket - 1], index + 1)
            self._counts[bucket] += after - index
            index = after
        if past := bisect_left(starts, now):
            self._sum += max(0, now * past - sum(starts[:past]))

    def by_span(self) -> dict[tuple[float, float], int]:
        return {span: count for span, count in zip(_SPANS, self._counts, strict=True) if count}

    def add_to(self, family: HistogramMetricFamily, *labels: str) -> None:
        # A copy, because the loop goes on counting while a scrape's thread reads.
        counts = accumulate(self._counts.copy())
        family.add_metric(labels, list(zip(_BOUNDS, counts, strict=True)), self._sum)


class Kind:
    """What is known of the steers, or of the delivers."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.deliveries = self.redeliveries = 0
        self.ready, self.waited = Durations(), Durations()
        self.push, self.ack = Durations(), Durations()
        # The same as `ready`, by workspace and since it was last taken.
        self.recent: dict[str, Durations] = defaultdict(Durations)
        # The streams of a fan-out come one after another with the same part.
        self._part = NO_OFFER.steers
        self._queued: list[float] = []
        self._routed: list[float] = []

    def count(
        self,
        part: BatchPart,
        recipients: int,
        ready_at: float,
        now: float,
        workspace_id: str = "",
        handed_back: int = 0,
    ) -> None:
        """Record a hand-over to agents who could have taken it at any time since `ready_at`.

        So many of its deliveries were `handed_back` unread, and have been counted once already.
        """
        messages = part.messages
        self.deliveries += len(messages) * recipients - handed_back
        if part.redelivered:
            self.redeliveries += len(part.redelivered) * recipients - handed_back
        if len(messages) == 1:
            if part.redelivered:
                return
            message = messages[0]
            if message.queued_at < ready_at:
                self.waited.observe(now - message.queued_at)
            else:
                self.ready.observe(now - message.queued_at)
                self.recent[workspace_id].observe(now - message.queued_at)
                self.push.observe(now - message.routed_at)
            return
        if part is not self._part:
            times = sorted(
                (message.queued_at, message.routed_at)
                for message in messages
                if message.message_id not in part.redelivered
            )
            self._part = part
            self._queued = [queued_at for queued_at, _ in times]
            self._routed = [routed_at for _, routed_at in times]
        waited = bisect_left(self._queued, ready_at)
        if waited:
            self.waited.observe_since(self._queued[:waited], now)
        if ready := self._queued[waited:]:
            self.ready.observe_since(ready, now)
            self.recent[workspace_id].observe_since(ready, now)
            self.push.observe_since(sorted(self._routed[waited:]), now)


class Fanout:
    def __init__(self) -> None:
        self.steers, self.delivers = Kind("steer"), Kind("deliver")

    def take_recent(self) -> dict[str, Counter[tuple[float, float]]]:
        """The latency to ready agents since the last call, for each workspace that had any."""
        taken: dict[str, Counter[tuple[float, float]]] = defaultdict(Counter)
        for kind in self.steers, self.delivers:
            for workspace_id, durations in kind.recent.items():
                taken[workspace_id].update(durations.by_span())
            kind.recent.clear()
        return taken

    def collect(self) -> Iterable[Metric]:
        latency = HistogramMetricFamily(
            "compass_fanout_latency_seconds",
            "From a post to its first hand-over, once for each batch that carries it. "
            'recipient="waited" marks time spent on a busy or offline agent.',
            labels=["kind", "recipient"],
        )
        stages = HistogramMetricFamily(STAGE_SECONDS, STAGE_HELP, labels=["stage", "kind"])
        deliveries = CounterMetricFamily(
            "compass_deliveries", "Messages handed to agents.", labels=["kind"]
        )
        redeliveries = CounterMetricFamily(
            "compass_redeliveries", "Messages handed to an agent again.", labels=["kind"]
        )
        for kind in self.steers, self.delivers:
            kind.ready.add_to(latency, kind.name, "ready")
            kind.waited.add_to(latency, kind.name, "waited")
            kind.push.add_to(stages, "push", kind.name)
            kind.ack.add_to(stages, "ack", kind.name)
            deliveries.add_metric([kind.name], kind.deliveries)
            redeliveries.add_metric([kind.name], kind.redeliveries)
        return latency, stages, deliveries, redeliveries
