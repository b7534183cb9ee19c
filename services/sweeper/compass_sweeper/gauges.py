"""The fleet's backlogs, read from the stores themselves.

Threads of their own read them, so they show while a duty is stuck and a scrape costs no query.
A reading that cannot be renewed is withdrawn, since an old one would say that all is well.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping

from prometheus_client.core import GaugeMetricFamily, Metric

from compass_core.broker.broker import Broker
from compass_core.db.database import Database
from compass_core.db.errors import DatabaseTrouble
from compass_core.observe.health import Pulse
from compass_core.settings import Settings
from compass_core.store.delivery import sweeps
from compass_core.store.oversight import gauges

log = logging.getLogger(__name__)

_GOOD_FOR_SECONDS = 30
_MOST_COUNTED = 100_000
_LAG_AGENTS = 2_000
# About a scrape apart, so that a small fleet is not counted over and over.
_SWEEPS_BETWEEN_PASSES = 7
_STATES = ("listening", "absent", "paused")


class _Reading:
    def __init__(self, read: Callable[[], list[Metric]], interval_seconds: float) -> None:
        self._read = read
        self._interval_seconds = interval_seconds
        self._metrics: list[Metric] = []
        self._pulse = Pulse(interval_seconds + _GOOD_FOR_SECONDS)

    def current(self) -> list[Metric]:
        return [] if self._pulse.has_stopped() else self._metrics

    def renew(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                self._metrics = self._read()
                self._pulse.beat()
            except DatabaseTrouble:  # The duties log it.
                self._pulse.stop()
            except Exception:
                log.exception("%s failed", self._read.__name__)
                self._pulse.stop()
            stopping.wait(self._interval_seconds)


class Gauges:
    def __init__(self, settings: Settings, broker: Broker) -> None:
        self._database = Database(settings)
        self._broker = broker
        self._after = sweeps.FIRST_PAGE
        # Of the pass over all agents that is under way, and of the last whole one.
        self._lags: list[gauges.Lag] = []
        self._last_pass: list[Metric] = []
        self._sweeps_to_rest = 0
        self._readings = [
            _Reading(read, settings.sweep_interval_seconds)
            for read in (self._read_backlog, self._read_queues, self._read_lag)
        ]

    def threads(self, stopping: threading.Event) -> list[threading.Thread]:
        return [
            threading.Thread(target=reading.renew, args=[stopping], name="gauges", daemon=True)
            for reading in self._readings
        ]

    def collect(self) -> Iterable[Metric]:
        backlog, queues, lag = (reading.current() for reading in self._readings)
        up = _by(
            "store",
            "compass_store_up",
            "Whether the sweeper could read the store.",
            {"postgresql": bool(backlog), "redis": bool(queues)},
        )
        return up, *backlog, *queues, *(lag if backlog else ())

    def _read_backlog(self) -> list[Metric]:
        with self._database.transaction(None) as conn:
            backlog = gauges.backlog(conn, _MOST_COUNTED)
            stalls = gauges.stalls(conn)
            jobs, oldest_job_seconds = gauges.waiting_jobs(conn, _MOST_COUNTED)
        return [
            GaugeMetricFamily("compass_waiting_jobs", "Jobs that wait for a free worker.", jobs),
            GaugeMetricFamily(
                "compass_oldest_job_seconds", "Age of the oldest of those.", oldest_job_seconds
            ),
            _by(
                "stage",
                "compass_stalled_seconds",
                "The longest that any work of this stage has stood still.",
                stalls._asdict(),
            ),
            GaugeMetricFamily(
                "compass_oldest_unrouted_seconds",
                "Age of the oldest message that waits for routing.",
                backlog.oldest_unrouted_seconds,
            ),
            GaugeMetricFamily(
                "compass_unrouted_messages", "Messages that wait for routing.", backlog.unrouted
            ),
            GaugeMetricFamily(
                "compass_set_aside_messages",
                "Messages that failed routing and await a retry.",
                backlog.set_aside,
            ),
            GaugeMetricFamily(
                "compass_parked_messages", "Messages parked, once for each agent.", backlog.parked
            ),
            _by(
                "reason",
                "compass_paused_messages",
                "Messages held back from routing.",
                {"hop_budget": backlog.over_budget, "author_paused": backlog.author_paused},
            ),
        ]

    def _read_queues(self) -> list[Metric]:
        depths = self._broker.queue_depths()
        if depths is None:
            return []
        return [_by("queue", "compass_queue_depth", "Tasks that wait in Redis.", depths)]

    def _read_lag(self) -> list[Metric]:
        """Read the next page of agents, and return the figures of the last whole pass."""
        if self._sweeps_to_rest:
            self._sweeps_to_rest -= 1
            return self._last_pass
        with self._database.transaction(None) as conn:
            page = sweeps.agent_page(conn, self._after, _LAG_AGENTS, listening=False)
        lags = []
        for workspace_id, agent_ids in page.by_workspace.items():
            with self._database.transaction(workspace_id) as conn:
                lags += gauges.lag(conn, agent_ids)
        self._lags += lags
        self._after = page.after
        if page.after == sweeps.FIRST_PAGE:
            self._last_pass, self._lags = _lag_metrics(self._lags), []
            self._sweeps_to_rest = _SWEEPS_BETWEEN_PASSES
        return self._last_pass


def _lag_metrics(lags: list[gauges.Lag]) -> list[Metric]:
    states = {state: [lag for lag in lags if lag.state == state] for state in _STATES}.items()
    return [
        _by(
            "state",
            "compass_agents",
            "Agents, once for each workspace that they are in.",
            {state: sum(lag.agents for lag in some) for state, some in states},
        ),
        _by(
            "state",
            "compass_cursor_lag_messages",
            "Messages that subscribers have yet to ack.",
            {state: sum(lag.messages for lag in some) for state, some in states},
        ),
        _by(
            "state",
            "compass_cursor_lag_max_messages",
            "The cursor lag of the agent that is furthest behind.",
            {state: max((lag.most for lag in some), default=0) for state, some in states},
        ),
    ]


def _by(label: str, name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for each, value in values.items():
        family.add_metric([each], value)
    return family
