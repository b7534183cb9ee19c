"""Runs Celery, alike for the worker and the waker."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any

from celery import Celery, bootsteps, signals
from celery.worker.consumer import Consumer
from prometheus_client import REGISTRY, CollectorRegistry

from compass_core.db.errors import DatabaseTrouble
from compass_core.errors import StartupError
from compass_core.observe.logs import RepeatedWarnings, described
from compass_core.observe.telemetry import serve_telemetry
from compass_core.settings import Settings
from compass_delivery import metrics
from compass_delivery.health import Watch
from compass_delivery.trial import TRIAL_TASK, Trial, trial

log = logging.getLogger(__name__)
_warnings = RepeatedWarnings(log)


class _PromptConsumer(Consumer):
    """Tries Redis every second. Celery's waits grow to 30 s, and it has no setting for them."""

    _next_try = 0.0

    def connect(self) -> Any:
        # A replica takes the connection and refuses the work, and Celery would not wait at all.
        time.sleep(max(self._next_try - time.monotonic(), 0))
        self._next_try = time.monotonic() + 1
        return super().connect()

    def ensure_connected(self, conn: Any) -> Any:
        conn.ensure_connection = partial(conn.ensure_connection, interval_start=1, interval_step=0)
        return super().ensure_connected(conn)


def equip(app: Celery, tasks: Mapping[str, Callable[..., None]]) -> None:
    """Call in each process that was not forked from one which did."""
    for name, work in {**tasks, TRIAL_TASK: trial}.items():
        app.task(name=name, shared=False, lazy=False, typing=False)(_measured(work))
    # A receiver of this signal tells Celery to leave logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)


def consume(
    app: Celery,
    settings: Settings,
    registry: CollectorRegistry = REGISTRY,
    *,
    task_seconds: float = 0,
    **options: Any,
) -> None:
    """Run the app's tasks until the process is told to stop.

    A task may wait `task_seconds` for others before its time counts towards being hung.
    """
    first_task = Trial(app)
    watch = Watch(app, first_task, settings.hung_after_seconds + task_seconds)

    class Telemetry(bootsteps.StartStopStep):
        # After the fork, so that no child holds the port, and before Redis, which may be down.
        requires = ("celery.worker.components:Pool",)

        def start(self, parent: Any) -> None:
            try:
                serve_telemetry(settings, watch.health(settings), registry)
            except StartupError as error:
                raise SystemExit(f"Error: {error}") from None

    app.steps["worker"].add(Telemetry)
    worker = app.Worker(
        **options,
        consumer_cls=_PromptConsumer,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
        quiet=True,
    )
    worker.start()
    if first_task.failure is not None:
        raise StartupError(
            f"This worker could not run a task: {described(first_task.failure)}. "
            "The lines before this one in its log have the cause."
        )
    if worker.exitcode:
        raise SystemExit(worker.exitcode)


def _measured(work: Callable[..., None]) -> Callable[..., None]:
    name = work.__name__
    seconds = metrics.TASK_SECONDS.labels(name)
    # Now, so that a rate sees the first of either.
    ok, failed = metrics.TASKS.labels(name, "ok"), metrics.TASKS.labels(name, "failed")

    @wraps(work)
    def task(*arguments: Any) -> None:
        outcome = failed
        try:
            with seconds.time():
                work(*arguments)
            outcome = ok
        except DatabaseTrouble as error:
            _warnings.warn(f"{name} could not use the database", error)
        finally:
            outcome.inc()

    return task
