"""Starts Celery on the delivery queues."""

from prometheus_client import CollectorRegistry
from prometheus_client.multiprocess import MultiProcessCollector

from compass_core.broker import celery_app
from compass_core.logs import configure_logging
from compass_core.redis_keys import REPLAY_QUEUE, ROUTE_QUEUE
from compass_core.schema import check_database
from compass_core.settings import Settings
from compass_delivery.consuming import consume
from compass_delivery.tasks import Tasks


def work(settings: Settings) -> None:
    configure_logging(settings, "worker")
    check_database(settings)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    app = celery_app(settings)
    Tasks(settings).register(app)
    queues = [ROUTE_QUEUE, REPLAY_QUEUE]
    consume(app, settings, registry, queues=queues, concurrency=settings.worker_concurrency)
