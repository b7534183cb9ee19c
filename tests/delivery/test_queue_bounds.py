"""With no worker, whoever asked for a task keeps asking, for as long as that lasts."""

import base64
import json
from contextlib import closing

import pytest
import redis

from compass_core.broker import broker as broker_module
from compass_core.broker import route_tasks
from compass_core.broker.broker import REPLAY_TASK, Broker
from compass_core.broker.redis_keys import RedisKeys


@pytest.fixture
def broker(own_fleet, monkeypatch):
    monkeypatch.setattr(route_tasks, "_MOST_TASKS", 5)
    monkeypatch.setattr(broker_module, "_MOST_REPLAY_TASKS", 5)
    with closing(Broker(own_fleet.settings)) as broker:
        yield broker


def waiting(fleet, queue):
    """The last argument of each task, in the order in which workers would take them."""
    with redis.Redis.from_url(fleet.redis.url) as client:
        tasks = client.lrange(RedisKeys(fleet.settings.redis_prefix).queues + queue, 0, -1)
    return [json.loads(base64.b64decode(json.loads(task)["body"]))[0][-1] for task in tasks[::-1]]


def test_a_channel_has_one_task_waiting_however_many_posts_ask(own_fleet, broker):
    for _ in range(3):
        broker.request_routing([("w", "one"), ("w", "two")])
    broker.routing_started("w", "one")
    broker.request_routing([("w", "one"), ("w", "two")])

    assert waiting(own_fleet, "route") == ["one", "two", "one"]


def test_the_queues_keep_only_their_newest_tasks(own_fleet, broker):
    for number in range(20):
        broker.request_routing([("workspace", f"channel {number}")])
        broker.request_replay(REPLAY_TASK, number)

    assert waiting(own_fleet, "route") == [f"channel {number}" for number in range(15, 20)]
    assert waiting(own_fleet, "replay") == list(range(15, 20))
