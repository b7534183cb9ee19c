"""The one Redis command that queues a route task for each channel that has none waiting.

It writes Celery's messages itself. `send_task` would need a thread in an API node, and a round trip
for each task after the one for the marks.

It also keeps each busy channel's *batch window*, in which no more is queued. A fan-out costs nearly
the same for one message as for a hundred. Back to back, fan-outs would fill a node, let few posts
in between them, and so stay small. A post to a channel that has been quiet waits for nothing.
"""

import math
import os
from collections.abc import Mapping
from typing import Any

from msgspec import json

from compass_core.broker.redis_keys import ROUTE_QUEUE, RedisKeys
from compass_core.settings import Settings

ROUTE_TASK = "compass.route"
# In place of a number of posts: it neither waits for a window nor opens one.
AT_ONCE = 0
# Likewise, for a post that has yet to commit: it waits for a window, and opens none.
AHEAD = -1

# A workspace's id and a channel's.
Channel = tuple[str, str]

# With no worker the queue would fill Redis. The sweeper does the work of those cut off.
_MOST_TASKS = 5_000
# A window lasts one fan-out's cost for each post that opens it, and two more for the acks. So the
# harder a channel floods, the less of a node it gets.
_SPARE_COSTS, _MOST_COSTS = 2, 24
# What routing a batch adds to its cost. One post alone then opens no window in a small channel.
_ROUTING_MS = 1.4
# Routing itself takes longer.
_SHORTEST_WINDOW_MS = 5
_COST_MEMORY_SECONDS = 60

# The keys are the queue, then each channel's mark, last post taken, window and cost. The arguments
# are a mark's life and the longest window, then each channel's task, its next window in costs and
# its only post, then the most tasks. For each channel it answers the milliseconds to wait, or 0.
_QUEUE_SCRIPT = f"""
local waits = {{}}
for i = 1, (#KEYS - 1) / 4 do
    local mark, taken, window, cost = unpack(KEYS, 4 * i - 2, 4 * i + 1)
    local task, costs, only_id = unpack(ARGV, 3 * i, 3 * i + 2)
    waits[i] = costs ~= '{AT_ONCE}' and math.max(0, redis.call('PTTL', window)) or 0
    if waits[i] == 0 then
        local is_taken = redis.call('GET', taken) == only_id
        if not is_taken and redis.call('SET', mark, 1, 'NX', 'PX', ARGV[1]) then
            redis.call('LPUSH', KEYS[1], task)
        end
        local length = costs * ({_ROUTING_MS} + (redis.call('GET', cost) or 0))
        length = math.floor(math.min(length, ARGV[2]))
        if length >= {_SHORTEST_WINDOW_MS} then
            redis.call('SET', window, 1, 'PX', length)
        end
    end
end
redis.call('LTRIM', KEYS[1], 0, ARGV[#ARGV] - 1)
return waits
"""

# The node that has the most to do sets the pace.
_COST_SCRIPT = f"""
for i, key in ipairs(KEYS) do
    if tonumber(ARGV[i]) >= tonumber(redis.call('GET', key) or 0) then
        redis.call('SET', key, ARGV[i], 'EX', {_COST_MEMORY_SECONDS})
    end
end
"""


def eval_arguments(
    settings: Settings, posts: Mapping[Channel, int], only_ids: Mapping[Channel, str] = {}
) -> list[Any]:
    """Those of Redis's EVAL, for channels in which so many posts wait.

    Where it is for only one, which a task has already taken, no other task is queued.
    """
    names = RedisKeys(settings.redis_prefix)
    keys = [names.queues + ROUTE_QUEUE]
    arguments: list[object] = [mark_ms(settings), math.floor(settings.timings.batch_window * 1000)]
    for channel, count in posts.items():
        keys += names.route_requested(*channel), names.last_taken(*channel)
        keys += names.window(*channel), names.cost(*channel)
        costs = min(_SPARE_COSTS + count, _MOST_COSTS) if count > 0 else count
        arguments += _task(channel), costs, only_ids.get(channel, "")
    return [_QUEUE_SCRIPT, len(keys), *keys, *arguments, _MOST_TASKS]


def mark_ms(settings: Settings) -> int:
    """A task that has not run by then is taken for lost, and must not keep out the next."""
    return math.ceil(settings.timings.overdue * 1000)


def cost_arguments(settings: Settings, seconds: Mapping[Channel, float]) -> list[Any]:
    """Those of an EVAL that notes what a fan-out of each channel costs a node."""
    names = RedisKeys(settings.redis_prefix)
    keys = [names.cost(*channel) for channel in seconds]
    return [_COST_SCRIPT, len(keys), *keys, *(round(each * 1000, 3) for each in seconds.values())]


def _task(arguments: Channel) -> bytes:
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
