"""Judges a Celery worker from its main process, which sees the tasks of all the others."""

import time
from functools import partial
from typing import Any

import redis
from celery import Celery, bootsteps
from celery.worker import state

from compass_core.broker import redis_clients
from compass_core.broker.redis_keys import RedisKeys
from compass_core.db.health import health_with_database
from compass_core.observe.health import LOOK_SECONDS, Health, Pulse
from compass_core.settings import Settings
from compass_delivery.trial import Trial


def _answers(client: redis.Redis, keys: RedisKeys) -> bool:
    try:
        client.execute_command(*redis_clients.primary_check(keys))  # type: ignore[no-untyped-call]
    except redis.RedisError:
        return False
    return True


class Watch:
    def __init__(self, app: Celery, trial: Trial, hung_after_seconds: float) -> None:
        self._trial = trial
        self._loop, self._tasks = Pulse(hung_after_seconds), Pulse(hung_after_seconds)
        # By id: since when the worker has held each task that it has not finished.
        self._held: dict[str, float] = {}
        # Set while connected to Redis. Celery runs no timers while it tries to reconnect.
        self._timer: Any = None
        watch = self

        class WhileConnected(bootsteps.StartStopStep):
            requires = ("celery.worker.consumer.tasks:Tasks",)

            def start(self, parent: Any) -> None:
                parent.call_soon(trial.begin, parent)
                watch._look()
                watch._timer = parent.timer.call_repeatedly(LOOK_SECONDS, watch._look)

            def stop(self, parent: Any) -> None:
                if watch._timer is not None:
                    watch._timer.cancel()
                    watch._timer = None

        app.steps["consumer"].add(WhileConnected)

    def health(self, settings: Settings) -> Health:
        health = health_with_database(settings)
        # A restart does not bring Redis back, so waiting for it is not being hung.
        health.hung_if["the worker's loop is hung"] = lambda: (
            self._timer is not None and self._loop.has_stopped()
        )
        health.hung_if["a task is hung"] = lambda: (
            self._timer is not None and self._tasks.has_stopped() and not self._loop.has_stopped()
        )
        health.unready_if["not connected to Redis"] = lambda: self._timer is None
        health.unready_if["has not yet run a task"] = lambda: not self._trial.passed
        # Celery takes over half a minute to give up a connection that has gone silent.
        client, keys = redis_clients.blocking_client(settings), RedisKeys(settings.redis_prefix)
        health.needs("Redis", partial(_answers, client, keys))
        # It holds the exit code, which is 0 after SIGTERM.
        health.drains_when(lambda: state.should_stop is not None)
        return health

    def _look(self) -> None:
        now = time.monotonic()
        self._held = {
            task.id: self._held.get(task.id, now) for task in tuple(state.reserved_requests)
        }
        self._loop.beat()
        self._tasks.beat(min(self._held.values(), default=now))
