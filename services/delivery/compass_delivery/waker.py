"""The tasks that call webhooks. They run in a process of their own, which routes nothing."""

import asyncio
import logging
import ssl
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from prometheus_client import Counter, Histogram
from sqlalchemy import Connection

from compass.v1 import webhook_pb2 as pb
from compass_core.broker.broker import NOTIFY_TASK, WAKE_QUEUE, WAKE_TASK, celery_app
from compass_core.broker.redis_check import check_redis
from compass_core.db.database import Database
from compass_core.db.schema import check_database
from compass_core.observe.logs import configure_logging
from compass_core.observe.telemetry import LATENCY_BUCKETS
from compass_core.settings import Settings
from compass_core.store.webhooks import notifications, wake_ups
from compass_delivery.consuming import consume, equip
from compass_delivery.encrypting import encrypting_stored
from compass_delivery.shares import ThreadShares
from compass_delivery.webhook_call import Call, call_webhook

log = logging.getLogger(__name__)

AnyCall = TypeVar("AnyCall", bound=Call)

# Each makes all the calls of one task at once. Together they stay under 1,024 open files.
_THREADS = 32
_QUICK_TASK_SECONDS = 1
_OUTCOMES = {
    value: name.removeprefix("WAKE_OUTCOME_").lower()
    for name, value in pb.WakeOutcome.items()
    if value
}

ATTEMPTS = Counter("compass_wake_attempts", "Calls of webhooks.", ["outcome"])
ATTEMPT_SECONDS = Histogram(
    "compass_wake_attempt_seconds", "Time to call a webhook.", buckets=LATENCY_BUCKETS
)


def run(settings: Settings) -> None:
    configure_logging(settings, "waker")
    check_database(settings)
    check_redis(settings)
    for outcome in _OUTCOMES.values():
        ATTEMPTS.labels(outcome)
    app = celery_app(settings)
    with closing(Database(settings)) as database, encrypting_stored(settings, database):
        waker = Waker(settings, database)
        equip(app, {WAKE_TASK: waker.wake, NOTIFY_TASK: waker.notify})
        consume(
            app,
            settings,
            task_seconds=settings.webhook_timeout_seconds,
            queues=[WAKE_QUEUE],
            pool="threads",
            concurrency=_THREADS,
            prefetch_multiplier=1,
        )


class Waker:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._tls = ssl.create_default_context()
        self._shares = ThreadShares(_THREADS, _QUICK_TASK_SECONDS)

    def wake(self, workspace_id: str, agent_ids: list[str]) -> None:
        self._call_all(workspace_id, agent_ids, wake_ups.claim, wake_ups.record)

    def notify(self, workspace_id: str, notifier_ids: list[str]) -> None:
        self._call_all(workspace_id, notifier_ids, notifications.claim, notifications.record)

    def _call_all(
        self,
        workspace_id: str,
        ids: list[str],
        claim: Callable[[Connection, list[str], Settings], list[AnyCall]],
        record: Callable[[Connection, AnyCall, wake_ups.Result, Settings], None],
    ) -> None:
        with self._shares.thread_for(workspace_id) as may_run:
            if not may_run:
                return  # The calls stay due, with no attempt counted, and the sweeper asks again.
            with self._database.transaction(workspace_id) as conn:
                calls = claim(conn, ids, self._settings)
            if not calls:
                return
            attempts = self._attempt_all(calls)
            with self._database.transaction(workspace_id) as conn:
                for call, attempt in zip(calls, attempts, strict=True):
                    if (error := attempt.exception()) is None:
                        record(conn, call, attempt.result(), self._settings)
                    else:  # Its text might quote the URL.
                        log.error("%s failed: %s", call.about, type(error).__name__)

    def _attempt_all(self, calls: Sequence[Call]) -> list[asyncio.Task[wake_ups.Result]]:
        # Not asyncio.run, which would wait for a name look-up that has outlasted its call.
        with closing(asyncio.new_event_loop()) as loop:
            # A thread for each look-up, so that a slow one holds up no other.
            loop.set_default_executor(ThreadPoolExecutor(len(calls)))
            attempts = [loop.create_task(self._attempt(call)) for call in calls]
            loop.run_until_complete(asyncio.wait(attempts))
        return attempts

    async def _attempt(self, call: Call) -> wake_ups.Result:
        with ATTEMPT_SECONDS.time():
            result = await call_webhook(call, self._settings, self._tls)
        outcome = _OUTCOMES[result.outcome]
        ATTEMPTS.labels(outcome).inc()
        log.debug("%s, attempt %d: %s", call.about, call.attempt, outcome)
        return result
