"""Runs the sweeper: every duty in turn, every few seconds."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing

from prometheus_client import REGISTRY

from compass_core.broker import Broker
from compass_core.database import OUTAGES, Database
from compass_core.database_health import health_with_database
from compass_core.health import Pulse
from compass_core.logs import configure_logging
from compass_core.schema import check_database
from compass_core.settings import Settings
from compass_core.telemetry import serve_telemetry
from compass_sweeper import metrics
from compass_sweeper.duties import Duties
from compass_sweeper.gauges import Gauges
from compass_sweeper.retention import Retention, policy_of

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    configure_logging(settings, "sweeper")
    check_database(settings)
    stopping = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stopping.set())
    pulse = Pulse(settings.hung_after_seconds + settings.sweep_interval_seconds)
    health = health_with_database(settings)
    health.hung_if["a duty is hung"] = pulse.has_stopped
    health.drains_when(stopping.is_set)
    with (
        closing(Broker(settings)) as broker,
        closing(Database(settings, lambda *channel: broker.request_routing([channel]))) as database,
    ):
        duties = Duties(settings, database, broker)
        schedule: list[Callable[[], int]] = [
            duties.route_overdue,
            duties.lapse_turns,
            duties.release_idle_posts,
            duties.restore_cursors,
            duties.replay_missed,
            duties.send_notices,
            duties.update_presence,
            duties.request_wake_ups,
            duties.number_events,
            duties.prune,
            duties.prune_activity,
            Retention(database, broker, policy_of(settings)).expire_messages,
        ]
        for duty in schedule:
            # So that one which never succeeds shows as silent, rather than not at all.
            metrics.LAST_SUCCESS.labels(duty.__name__)
        gauges = Gauges(settings, broker)
        gauges.start()
        REGISTRY.register(gauges)
        serve_telemetry(settings, health)
        while not stopping.is_set():
            due = time.monotonic() + settings.sweep_interval_seconds
            for duty in schedule:
                _perform(duty)
                pulse.beat()
            stopping.wait(due - time.monotonic())


def _perform(duty: Callable[[], int]) -> None:
    """A duty that fails must not stop the others."""
    name = duty.__name__
    try:
        with metrics.FAILURES.labels(name).count_exceptions():
            with metrics.DUTY_SECONDS.labels(name).time():
                metrics.HANDLED.labels(name).inc(duty())
            metrics.LAST_SUCCESS.labels(name).set_to_current_time()
    except OUTAGES as error:
        log.warning("%s could not use the database: %s", name, str(error).partition("\n")[0])
    except Exception:
        log.exception("%s failed", name)
