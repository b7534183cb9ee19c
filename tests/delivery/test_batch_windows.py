"""A busy channel's routing is spaced out, by all nodes together."""

import asyncio
from contextlib import closing

import pytest

from compass_api.posting.fanout_costs import FanoutCosts
from compass_api.posting.route_requests import RouteRequests
from compass_core.broker import redis_clients
from compass_core.broker.availability import Availability
from compass_core.broker.broker import Broker
from compass_core.broker.redis_keys import ROUTE_QUEUE, RedisKeys
from compass_core.ids import new_id
from compass_core.timings import Timings
from tests.delivery.helpers import query
from tests.support.waiting import eventually, wait_until

BUSY, OTHER = ("workspace", "busy"), ("workspace", "other")


class Nodes:
    """Two nodes' requests, with no worker. Windows are long enough to look into."""

    def __init__(self, settings):
        timings = Timings(batch_window=60, overdue=61)
        self.settings = settings.model_copy(update={"redis_prefix": new_id(), "timings": timings})
        self.keys = RedisKeys(self.settings.redis_prefix)
        self.redis = redis_clients.asyncio_client(self.settings)
        parts = self.settings, self.redis, Availability()
        self.one, self.two = RouteRequests(*parts), RouteRequests(*parts)
        self._parts = parts

    async def fan_out(self, agents, streams):
        """On a node of its own."""
        costs = FanoutCosts(*self._parts)
        costs.fanned_out(BUSY, agents, streams)
        await costs.finish()

    async def tasks(self):
        """Takes those that were queued since the last call, as a worker would."""
        for node in self.one, self.two:
            await node._requests.finish()
        count = await self.redis.llen(queue := self.keys.queues + ROUTE_QUEUE)
        await self.redis.delete(queue, *(self.keys.route_requested(*c) for c in (BUSY, OTHER)))
        return count

    async def window_opened_by(self, posts):
        """The least and the most milliseconds that it can have been given."""
        before = await self._now()
        self.one.add_patient(BUSY, [new_id() for _ in range(posts)])
        assert await self.tasks() == 1
        closes_at = await self.redis.pexpiretime(self.keys.window(*BUSY))
        return closes_at - await self._now(), closes_at - before

    async def _now(self):
        seconds, microseconds = await self.redis.time()
        return seconds * 1000 + microseconds // 1000


@pytest.fixture
async def nodes(store_settings):
    nodes = Nodes(store_settings)
    yield nodes
    for node in nodes.one, nodes.two:
        await node.finish()
    await nodes.redis.aclose()


@pytest.mark.parametrize(
    ("agents", "streams", "posts", "milliseconds"),
    [
        (100_000, 1, 1, 3_004),
        (100_000, 1, 8, 10_015),
        (100_000, 1, 500, 24_037),
        (10_000, 10_000, 1, 4_804),
        (20_000, 20_000, 500, 60_000),
    ],
)
async def test_a_window_follows_from_the_agents_the_streams_and_the_posts(
    nodes, agents, streams, posts, milliseconds
):
    await nodes.fan_out(agents, streams)
    await nodes.fan_out(100, 1)

    least, most = await nodes.window_opened_by(posts)

    assert least - 1 <= milliseconds <= most + 1


async def test_single_posts_to_a_small_channel_open_none(nodes):
    await nodes.fan_out(10, 1)

    for _ in range(3):
        nodes.one.add_patient(BUSY, [new_id()])
        assert await nodes.tasks() == 1


async def test_one_nodes_window_holds_anothers_posts_and_no_other_channels(nodes):
    await nodes.fan_out(100_000, 1)
    await nodes.window_opened_by(500)

    for node in nodes.one, nodes.two, nodes.two:
        node.add_patient(BUSY, [new_id()])
    assert await nodes.tasks() == 0
    nodes.two.add_patient(OTHER, [new_id()])
    assert await nodes.tasks() == 1


async def test_an_expected_post_gets_a_task_ahead_which_opens_no_window_and_breaks_none(nodes):
    await nodes.fan_out(100_000, 1)

    for _ in range(2):
        nodes.one.expect(BUSY)
        assert await nodes.tasks() == 1
    await nodes.window_opened_by(1)
    nodes.two.expect(BUSY)
    assert await nodes.tasks() == 0


@pytest.mark.parametrize(
    ("posted", "tasks"), [(["taken"], 0), (["missed"], 1), (["taken", "missed"], 1)]
)
async def test_only_a_post_that_a_task_has_taken_needs_no_other(nodes, posted, tasks):
    await nodes.fan_out(100_000, 1)
    with closing(Broker(nodes.settings)) as broker:
        broker.routing_started(*BUSY, "taken")

    nodes.one.add_patient(BUSY, posted)

    assert await nodes.tasks() == tasks
    assert await nodes.redis.exists(nodes.keys.window(*BUSY))


async def test_what_waits_is_asked_for_when_the_window_closes(nodes):
    await nodes.redis.set(nodes.keys.window(*BUSY), 1, px=300)

    nodes.one.add_patient(BUSY, [new_id()])

    assert await eventually(nodes.tasks) == 1


@pytest.mark.parametrize("when", ["at once", "while it asks", "later"])
@pytest.mark.parametrize("cause", ["a steer", "a stop"])
async def test_a_steer_or_a_stop_ends_the_wait(nodes, cause, when):
    await nodes.redis.set(nodes.keys.window(*BUSY), 1, ex=60)
    nodes.one.add_patient(BUSY, [new_id()])
    if when == "later":
        assert await nodes.tasks() == 0
    elif when == "while it asks":
        await asyncio.sleep(0)

    if cause == "a steer":
        nodes.one.hurry(BUSY)
    else:
        await nodes.one.finish()

    assert await nodes.tasks() == 1
    nodes.one.hurry(BUSY)
    assert await nodes.tasks() == 0


def test_only_a_mention_that_steers_somebody_skips_a_window(own_fleet, listen):
    own_fleet.start_api()
    own_fleet.start_worker()
    world = own_fleet.world()
    scout = world.agent("scout")
    home, stream = scout.home_channel_id, listen(scout)
    world.admin.post(home, "opens the topic")
    stream.take(scout, 1)
    idle = ["me@example.com", "@nobody", "`@scout`", f"@{world.admin.handle}"]
    with closing(own_fleet.redis.client()) as redis:
        redis.set(RedisKeys("compass").window(world.id, home), 1, ex=600)

    for text in idle:
        world.admin.post(home, text)
    # Asked for later, so by now any request for those has been served too.
    world.admin.post(world.channel("other", subscribe=[scout]), "marker")
    assert stream.texts(scout, 1) == ["marker"]
    assert query(world, "SELECT count(*) FROM unrouted") == [(len(idle),)]

    world.admin.post(home, "@scout now")
    assert stream.texts(scout, 5) == ["@scout now", *idle]
    wait_until(lambda: not query(world, "SELECT FROM unrouted"))
