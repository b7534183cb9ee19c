"""The worker of the usual design: one Celery task for each recipient of each message."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import psycopg
import redis
from celery import Celery

TASK = "deliver"


def make_app(redis_url: str) -> Celery:
    app = Celery("per_recipient", broker=redis_url)
    app.conf.update(
        task_ignore_result=True,
        worker_enable_remote_control=False,
        broker_transport_options={"ack_emulation": False},
    )
    return app


@cache
def _connections() -> tuple[psycopg.Connection[Any], redis.Redis]:
    database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    return database, redis.Redis.from_url(os.environ["REDIS_URL"])


def deliver(message_id: int, agent: int, text: str) -> None:
    database, pubsub = _connections()
    database.execute("INSERT INTO deliveries VALUES (%s, %s)", (agent, message_id))
    pubsub.publish(str(agent), f"{message_id} {text}")


def work(task: Callable[..., None]) -> None:
    app = make_app(os.environ["REDIS_URL"])
    app.task(name=TASK)(task)
    app.worker_main(
        ["worker", "--concurrency=2", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    )


if __name__ == "__main__":
    work(deliver)
