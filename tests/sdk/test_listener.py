"""Reading and acking without turns."""

import asyncio
from dataclasses import replace

import pytest

from compass_client import Displaced, Listener
from tests.sdk.support import soon, texts
from tests.support.waiting import eventually


async def test_every_agent_gets_every_post_in_order_and_acks_it(world, admin):
    actors = [world.agent(f"agent-{number}") for number in range(5)]
    channel = world.channel("news", subscribe=actors)
    posted = [str(number) for number in range(30)]
    async with Listener(admin) as listener:
        agents = await asyncio.gather(*(listener.add(each.key, max_messages=7) for each in actors))
        for text in posted:
            await admin.post(channel, text)
        got = {agent: [] for agent in agents}
        widest = 0
        while any(len(each) < len(posted) for each in got.values()):
            batch = await soon(anext(listener))
            widest = max(widest, len(batch.agents))
            for agent in batch.agents:
                got[agent] += texts(batch.deliveries)
            listener.ack(batch)

    assert list(got.values()) == [posted] * len(actors)
    assert widest > 1
    assert not any(each.fetch().deliveries for each in actors)


async def test_what_is_not_acked_stays_owed(admin, scout):
    for text in ("acked", "only read"):
        await admin.post("scout", text)
    await eventually(lambda: len(scout.fetch().deliveries) == 2)

    async with Listener(admin) as listener:
        agent = await listener.add(scout.key)
        batch = await soon(anext(listener))
        listener.ack(replace(batch, deliveries=batch.deliveries[:1]))
        listener.remove(agent)
        await soon(agent.wait())

        assert texts((await agent.client.fetch()).deliveries) == ["only read"]


async def test_iteration_raises_when_the_last_agent_is_displaced(admin, scout):
    async with Listener(admin) as old, Listener(admin) as new:
        await old.add(scout.key)
        await new.add(scout.key)
        with pytest.raises(Displaced):
            await soon(anext(old))


async def test_iteration_ends_when_the_listener_closes(admin, scout):
    listener = Listener(admin)
    await listener.add(scout.key)
    reading = asyncio.ensure_future(anext(listener, "the end"))
    await admin.whoami()

    await listener.close()

    assert await soon(reading) == "the end"
