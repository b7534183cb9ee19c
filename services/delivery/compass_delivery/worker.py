"""Starts Celery on the delivery queues."""

from typing import Any

from celery import Celery
from prometheus_client import CollectorRegistry
from prometheus_client.multiprocess import MultiProcessCollector

from compass_core.broker.broker import celery_app
from compass_core.broker.redis_check import check_redis
from compass_core.broker.redis_keys import REPLAY_QUEUE, ROUTE_QUEUE
from compass_core.db.schema import check_database
from compass_core.observe.logs import configure_logging
from compass_core.settings import Settings
from compass_delivery.consuming import consume
from compass_delivery.tasks import Tasks

# A spawned process imports everything anew. Celery's 4 s would kill it on a busy machine.
_CHILD_START_SECONDS = 60


def _set_up(settings: Settings) -> Celery:
    class App(Celery):
        # Where processes are spawned, as on macOS, each is sent the app. Celery's own copy would
        # have its settings, but no tasks and none of our logging.
        def __reduce__(self) -> tuple[Any, ...]:
            return _set_up, (settings,)

    configure_logging(settings, "worker")
    app = celery_app(settings, App)
    app.conf.worker_proc_alive_timeout = _CHILD_START_SECONDS
    Tasks(settings).register(app)
    return app


def work(settings: Settings) -> None:
    app = _set_up(settings)
    check_database(settings)
    check_redis(settings)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    queues = [ROUTE_QUEUE, REPLAY_QUEUE]
    consume(app, settings, registry, queues=queues, concurrency=settings.worker_concurrency)
