"""The one Redis command that queues a route task for each channel that has none waiting.

It writes Celery's messages itself. `send_task` would need a thread in an API node, and a round trip
for each task after the one for the marks.
"""

import math
import os
from collections.abc import Collection
from typing import Any

from msgspec import json

from compass_core.broker.redis_keys import ROUTE_QUEUE, RedisKeys
from compass_core.settings import Settings

ROUTE_TASK = "compass.route"

# With no worker the queue would fill Redis. The sweeper does the work of those cut off.
_MOST_TASKS = 5_000

# The keys are the queue, then the marks. The arguments are a mark's life, the tasks, then the most.
_SCRIPT = """
for i = 2, #KEYS do
    if redis.call('SET', KEYS[i], 1, 'NX', 'PX', ARGV[1]) then
        redis.call('LPUSH', KEYS[1], ARGV[i])
    end
end
redis.call('LTRIM', KEYS[1], 0, ARGV[#ARGV] - 1)
"""


def eval_arguments(settings: Settings, channels: Collection[tuple[str, str]]) -> list[Any]:
    """Those of Redis's EVAL, for each (workspace id, channel id)."""
    keys = RedisKeys(settings.redis_prefix)
    # A task that has not run by then is taken for lost, and must not keep out the next.
    mark_ms = math.ceil(settings.timings.overdue * 1000)
    marks = [keys.route_requested(*channel) for channel in channels]
    queue = keys.queues + ROUTE_QUEUE
    return [_SCRIPT, 1 + len(marks), queue, *marks, mark_ms, *map(_task, channels), _MOST_TASKS]


def _task(arguments: tuple[str, str]) -> bytes:
    """Version 2 of Celery's task protocol, in the envelope of its Redis transport."""
    task_id = os.urandom(16).hex()
    return json.encode(
        {
            "headers": {"lang": "py", "task": ROUTE_TASK, "id": task_id},
            "body": json.encode((arguments, {}, {})),  # As bytes, it goes in as base64.
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "properties": {
                "body_encoding": "base64",
                "delivery_tag": task_id,
                "delivery_info": {"exchange": "", "routing_key": ROUTE_QUEUE},
            },
        }
    )
