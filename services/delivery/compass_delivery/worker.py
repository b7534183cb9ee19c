"""Starts Celery on the delivery queues."""

from typing import Any

from celery import Celery, signals
from prometheus_client import REGISTRY, CollectorRegistry
from prometheus_client.multiprocess import MultiProcessCollector

from compass_core.broker import celery_app
from compass_core.errors import StartupError
from compass_core.redis_keys import REPLAY_QUEUE, ROUTE_QUEUE
from compass_core.schema import check_database
from compass_core.settings import Settings
from compass_core.telemetry import configure_logging, serve_metrics
from compass_delivery.tasks import Tasks


def work(settings: Settings) -> None:
    configure_logging(settings)
    check_database(settings)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    app = celery_app(settings)
    Tasks(settings).register(app)
    queues = [ROUTE_QUEUE, REPLAY_QUEUE]
    consume(app, settings, registry, queues=queues, concurrency=settings.worker_concurrency)


def consume(
    app: Celery, settings: Settings, registry: CollectorRegistry = REGISTRY, **options: Any
) -> None:
    """Run the app's tasks until the process is told to stop."""

    def announce_ready(**_: object) -> None:
        # Only now, because an answer on this port is what tells that the worker has started.
        try:
            serve_metrics(settings, registry)
        except StartupError as error:
            raise SystemExit(f"Error: {error}") from None

    signals.worker_ready.connect(announce_ready, weak=False)
    # A receiver of this signal tells Celery to leave logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    worker = app.Worker(
        **options,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
        quiet=True,
    )
    worker.start()
    if worker.exitcode:
        raise SystemExit(worker.exitcode)
