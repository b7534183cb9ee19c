"""Runs the sweeper: every duty in a thread of its own, every few seconds."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from contextlib import closing

from prometheus_client import REGISTRY

from compass_core.broker.broker import Broker
from compass_core.broker.redis_check import check_redis
from compass_core.db.database import Database
from compass_core.db.errors import DatabaseTrouble
from compass_core.db.health import health_with_database
from compass_core.db.schema import check_database
from compass_core.observe.health import Pulse
from compass_core.observe.logs import RepeatedWarnings, configure_logging
from compass_core.observe.telemetry import serve_telemetry
from compass_core.settings import Settings
from compass_sweeper import metrics
from compass_sweeper.duties import Duties
from compass_sweeper.files import Files
from compass_sweeper.gauges import Gauges
from compass_sweeper.jobs import Jobs
from compass_sweeper.parts import PartsFailed
from compass_sweeper.retention import Retention, policy_of
from compass_sweeper.timers import Timers

log = logging.getLogger(__name__)
_warnings = RepeatedWarnings(log)

_STOP_SECONDS = 5
# In each sweep, of the duties whose lateness a user sees.
_PUNCTUAL_RUNS = 4


def run(settings: Settings) -> None:
    configure_logging(settings, "sweeper")
    check_database(settings)
    check_redis(settings)
    stopping = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stopping.set())
    interval = settings.sweep_interval_seconds
    pulses: list[Pulse] = []
    health = health_with_database(settings)
    health.hung_if["a duty is hung"] = lambda: any(pulse.has_stopped() for pulse in pulses)
    health.drains_when(stopping.is_set)
    with (
        closing(Broker(settings)) as broker,
        closing(
            Database(settings, lambda *channel: broker.request_routing([channel]), gives_way=True)
        ) as database,
    ):
        duties = Duties(settings, database, broker)
        jobs = Jobs(settings, database, broker)
        schedule: list[Callable[[], int]] = [
            duties.route_overdue,
            duties.lapse_turns,
            duties.release_idle_posts,
            duties.restore_cursors,
            duties.replay_missed,
            jobs.review_jobs,
            duties.settle_parked,
            duties.send_notices,
            duties.update_presence,
            duties.request_wake_ups,
            duties.number_events,
            duties.drop_overtaken_presence,
            duties.prune,
            duties.prune_activity,
            duties.request_notifications,
            duties.prune_usage,
            duties.reindex,
            Retention(database, broker, policy_of(settings)).expire_messages,
            Files(database).remove_abandoned_files,
        ]
        timers = Timers(settings, database, broker)
        punctual: list[Callable[[], int]] = [
            timers.fire_due_posts,
            timers.settle_expired,
            jobs.offer_jobs,
            duties.visit_limits,
        ]
        schedule += punctual
        for duty in schedule:
            # So that one which never succeeds shows as silent, rather than not at all.
            metrics.LAST_SUCCESS.labels(duty.__name__)
        gauges = Gauges(settings, broker)
        REGISTRY.register(gauges)
        serve_telemetry(settings, health)

        def repeat(duty: Callable[[], int], delay: float) -> None:
            pulses.append(pulse := Pulse(settings.hung_after_seconds + interval))
            period = interval / _PUNCTUAL_RUNS if duty in punctual else interval
            while not stopping.wait(delay):
                due = time.monotonic() + period
                _perform(duty)
                pulse.beat()
                delay = due - time.monotonic()

        threads = gauges.threads(stopping) + [
            # Spread over the sweep, so that they mostly share one connection.
            threading.Thread(target=repeat, args=(duty, interval * n / len(schedule)), daemon=True)
            for n, duty in enumerate(schedule)
        ]
        for thread in threads:
            thread.start()
        stopping.wait()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in threads:
            thread.join(deadline - time.monotonic())


def _perform(duty: Callable[[], int]) -> None:
    name = duty.__name__
    try:
        with metrics.FAILURES.labels(name).count_exceptions():
            with metrics.DUTY_SECONDS.labels(name).time():
                metrics.HANDLED.labels(name).inc(duty())
            metrics.LAST_SUCCESS.labels(name).set_to_current_time()
    except PartsFailed as failure:
        metrics.HANDLED.labels(name).inc(failure.handled)
    except DatabaseTrouble as error:
        _warnings.warn(f"{name} could not use the database", error)
    except Exception:
        log.exception("%s failed", name)
