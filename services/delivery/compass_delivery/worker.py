"""Starts Celery on the delivery queues."""

from functools import partial
from typing import Any

from celery import Celery, bootsteps, signals
from celery.worker.consumer import Consumer
from prometheus_client import REGISTRY, CollectorRegistry
from prometheus_client.multiprocess import MultiProcessCollector

from compass_core.broker import celery_app
from compass_core.errors import StartupError
from compass_core.logs import configure_logging
from compass_core.redis_keys import REPLAY_QUEUE, ROUTE_QUEUE
from compass_core.schema import check_database
from compass_core.settings import Settings
from compass_core.telemetry import serve_telemetry
from compass_delivery.health import Watch
from compass_delivery.tasks import Tasks


class _PromptConsumer(Consumer):
    """Tries Redis every second. Celery's waits grow to 30 s, and it has no setting for them."""

    def ensure_connected(self, conn: Any) -> Any:
        conn.ensure_connection = partial(conn.ensure_connection, interval_start=1, interval_step=0)
        return super().ensure_connected(conn)


def work(settings: Settings) -> None:
    configure_logging(settings, "worker")
    check_database(settings)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    app = celery_app(settings)
    Tasks(settings).register(app)
    queues = [ROUTE_QUEUE, REPLAY_QUEUE]
    consume(app, settings, registry, queues=queues, concurrency=settings.worker_concurrency)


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
    watch = Watch(app, settings.hung_after_seconds + task_seconds)

    class Telemetry(bootsteps.StartStopStep):
        # After the fork, so that no child holds the port, and before Redis, which may be down.
        requires = ("celery.worker.components:Pool",)

        def start(self, parent: Any) -> None:
            try:
                serve_telemetry(settings, watch.health(settings), registry)
            except StartupError as error:
                raise SystemExit(f"Error: {error}") from None

    app.steps["worker"].add(Telemetry)
    # A receiver of this signal tells Celery to leave logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    worker = app.Worker(
        **options,
        consumer_cls=_PromptConsumer,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
        quiet=True,
    )
    worker.start()
    if worker.exitcode:
        raise SystemExit(worker.exitcode)
