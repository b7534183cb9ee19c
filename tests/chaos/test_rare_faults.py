"""Faults that are too rare or too long for a short run, each brought about on purpose."""

import asyncio
import re

from chaos.stage.proxy import Proxy
from compass_client import Client, Listener
from compass_core.store.delivery import readers
from tests.support.waiting import wait_until


def test_a_worker_waits_no_longer_for_redis_the_longer_it_is_down(own_fleet):
    worker = own_fleet.start_worker()
    own_fleet.redis.kill()

    def first_waits():
        waits = re.findall(r"Trying again in ([\d.]+) second", worker.log())
        return waits[:2] if len(waits) >= 2 else None

    assert wait_until(first_waits, timeout=30) == ["1.00", "1.00"]


async def test_an_attach_that_is_overtaken_by_its_retry_does_not_stop_the_agent(world, listen):
    dev = world.agent("dev")
    proxy = Proxy([world.fleet.api.api_port])

    async def round_trip(text):
        world.admin.post(dev.home_channel_id, text)
        batch = await asyncio.wait_for(anext(listener), 30)
        listener.ack(batch)
        await listener.flush()
        return [delivery.text for delivery in batch.deliveries]

    async with proxy as address, Client(address, dev.key) as client, Listener(client) as listener:
        agent = await listener.add()
        # Sent to a node that then froze, on a connection that was then cut.
        overtaken = agent._attach_request()
        proxy.cut_all()
        assert await round_trip("reconnected") == ["reconnected"]

        thawed = listen(world=world)
        thawed.send(attaches=[overtaken])
        thawed.wait(lambda: thawed.frames)

        assert await round_trip("still there") == ["still there"]


def test_of_one_readers_attaches_that_commit_together_the_last_attempt_wins(world):
    dev = world.agent("dev")
    retry = readers.Claim(dev.id, "run", reconnect=True, turn_id="", attempt=3)
    overtaken = [retry._replace(attempt=2), retry._replace(attempt=1, reconnect=False)]

    with world.fleet.database.transaction(world.id) as conn:
        assert readers.attach(conn, world.id, [retry, *overtaken]) == [1, None, None]
