"""Queues tasks for the workers, and publishes announcements to the API nodes."""

import os
from collections.abc import Collection
from functools import partial
from typing import Any

import redis
from celery import Celery
from kombu.exceptions import OperationalError

from compass_core.broker import redis_clients, route_tasks
from compass_core.broker.availability import Availability
from compass_core.broker.redis_keys import REPLAY_QUEUE, ROUTE_QUEUE, RedisKeys
from compass_core.broker.redis_lines import Command, Lines
from compass_core.mail import announcements
from compass_core.settings import Settings

REPLAY_TASK = "compass.replay"
RESTORE_CURSORS_TASK = "compass.restore_cursors"
REPLAY_MISSED_TASK = "compass.replay_missed"
WAKE_TASK = "compass.wake"
NOTIFY_TASK = "compass.notify"
WAKE_QUEUE = "wake"

# Whoever asked for a replay or a repair has asked again by then.
_REPLAY_EXPIRY_SECONDS = 30
_CALLS_PER_WAKE_TASK = 20
# Only a worker drops an expired task, so with none the queue would fill Redis. The oldest tasks
# are cut off instead: their work has been asked for again.
_MOST_REPLAY_TASKS = 1_000


def celery_app(settings: Settings, kind: type[Celery] = Celery) -> Celery:
    # They are meant for another program, and Celery ranks them above any setting made in code.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        os.environ.pop(name, None)
    # Its one fixup would load the project that DJANGO_SETTINGS_MODULE names.
    app = kind("compass", set_as_current=False, fixups=[])
    app.conf.update(
        redis_clients.celery_options(
            settings,
            # Longer than the worker's blocking read of its queues.
            socket_timeout=5,
            global_keyprefix=RedisKeys(settings.redis_prefix).queues,
            # PostgreSQL remembers the work, so a lost task needs no second copy in Redis.
            ack_emulation=False,
            priority_steps=[0],
        ),
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        broker_pool_acquire_timeout=2,
        task_publish_retry_policy={"max_retries": 0},
        task_ignore_result=True,
        # It cancels only tasks that are acked late, and none is. Unset, it warns at each outage.
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
    )
    return app


class Broker:
    """Best effort throughout: a failure is logged, and the sweeper makes up for it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys = RedisKeys(settings.redis_prefix)
        self._celery = celery_app(settings)
        self._redis = Lines(redis_clients.blocking_client(settings))
        self.availability = Availability()

    def request_routing(self, channels: Collection[tuple[str, str]]) -> None:
        """Queue a task for each (workspace id, channel id) that has none waiting."""
        with self.availability.best_effort():
            posts = dict.fromkeys(channels, route_tasks.AT_ONCE)
            self._redis.send(("EVAL", *route_tasks.eval_arguments(self._settings, posts)))

    def routing_started(self, workspace_id: str, channel_id: str, last_id: str = "") -> None:
        """Let any post but `last_id` queue a task, since this one may no longer see it."""
        channel = workspace_id, channel_id
        life = route_tasks.mark_ms(self._settings)
        taken = [("SET", self._keys.last_taken(*channel), last_id, "PX", life)] if last_id else []
        with self.availability.best_effort():
            self._redis.send(*taken, ("DEL", self._keys.route_requested(*channel)))

    def request_replay(self, task: str, *arguments: object) -> None:
        with self.availability.best_effort():
            self._send(task, REPLAY_QUEUE, arguments, expires=_REPLAY_EXPIRY_SECONDS)
            self._redis.send(("LTRIM", self._keys.queues + REPLAY_QUEUE, 0, _MOST_REPLAY_TASKS - 1))

    def request_wake_ups(self, workspace_id: str, ids: list[str], task: str = WAKE_TASK) -> None:
        """Of agents or, for the other task, of notifiers."""
        with self.availability.best_effort():
            for start in range(0, len(ids), _CALLS_PER_WAKE_TASK):
                some = ids[start : start + _CALLS_PER_WAKE_TASK]
                self._send(task, WAKE_QUEUE, (workspace_id, some))

    def wake_queue_is_empty(self) -> bool:
        """False too if Redis cannot say."""
        with self.availability.best_effort():
            return self._on_primary(("EXISTS", self._keys.queues + WAKE_QUEUE)) == [0]
        return False

    def queue_depths(self) -> dict[str, int] | None:
        """None if Redis cannot say."""
        with self.availability.best_effort():
            queues = ROUTE_QUEUE, REPLAY_QUEUE, WAKE_QUEUE
            lengths = self._on_primary(*(("LLEN", self._keys.queues + each) for each in queues))
            return dict(zip(queues, lengths, strict=True))
        return None

    def tell_workspace(self, workspace_id: str, announcement: announcements.Announcement) -> None:
        self._publish(self._keys.workspace_topic(workspace_id), announcement)

    def tell_node(self, node_id: str, announcement: announcements.Announcement) -> None:
        self._publish(self._keys.node_topic(node_id), announcement)

    def close(self) -> None:
        self._redis.close()
        self._celery.close()

    def _on_primary(self, *commands: Command) -> list[Any]:
        return self._redis.send(redis_clients.primary_check(self._keys), *commands)[1:]

    def _publish(self, topic: str, announcement: announcements.Announcement) -> None:
        with self.availability.best_effort():
            self._on_primary(("PUBLISH", topic, announcements.encode(announcement)))

    def _send(self, task: str, queue: str, arguments: tuple[object, ...], **options: Any) -> None:
        # Without argsrepr, Celery formats every argument for its logs.
        send = partial(self._celery.send_task, task, arguments, queue=queue, argsrepr="", **options)
        with self._celery.producer_or_acquire() as producer:
            try:
                send(producer=producer)
            except OperationalError as error:
                if not isinstance(error.__cause__, redis.ReadOnlyError):
                    raise
                # Celery would keep its connection to the old primary for ever.
                producer.connection.collect()
                producer.revive(producer.connection)
                send(producer=producer)
