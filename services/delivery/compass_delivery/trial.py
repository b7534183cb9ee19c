"""The task that a worker gives its own pool, to learn whether the pool can run any."""

from typing import Any

from celery import Celery
from celery.worker import state
from celery.worker.request import Request
from kombu import Message, uuid

TRIAL_TASK = "compass.trial"


def trial() -> None:
    """Being found, run and counted is all that it is for."""


class Trial:
    """It skips Redis, where it could wait behind a long queue, or go to another worker."""

    def __init__(self, app: Celery) -> None:
        self.passed = False
        self.failure: BaseException | None = None
        self._app = app

    def begin(self, consumer: Any) -> None:
        """Call on each connection to Redis, since losing one drops the tasks that were waiting."""
        if self.passed:
            return
        outcome = self

        class Watched(Request):
            def on_success(self, *arguments: Any, **options: Any) -> None:
                super().on_success(*arguments, **options)
                # Celery calls this for a task that raised, too.
                outcome.passed = outcome.failure is None

            def on_failure(self, exc_info: Any, *arguments: Any, **options: Any) -> None:
                super().on_failure(exc_info, *arguments, **options)
                outcome.failure = getattr(exc_info.exception, "exc", exc_info.exception)
                # Staying would take tasks from the workers that can run them.
                state.should_stop = 1  # type: ignore[assignment]

        message = Message(headers={"id": uuid(), "task": TRIAL_TASK})
        request = Watched(message, app=self._app, body=((), {}, {}), decoded=True)
        state.task_reserved(request)
        consumer.on_task_request(request)
