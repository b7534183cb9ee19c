"""An API node that is told to stop."""

import asyncio
from collections import Counter

import pytest

from compass_client import Client, Unavailable
from compass_core.ids import new_id
from tests.support.traffic import balancer
from tests.support.waiting import eventually


async def test_calls_that_cannot_be_repeated_move_to_another_node(own_fleet):
    first, second = own_fleet.start_api(), own_fleet.start_api()
    key, created = own_fleet.world().admin.key, []

    async def create(client):
        while not stopped.is_set():
            created.append((await client.create_group(new_id())).id)

    stopped = asyncio.Event()
    async with (
        balancer([first.api_port, second.api_port]) as address,
        Client(address, key) as client,
    ):
        async with asyncio.TaskGroup() as callers:
            for _ in range(30):
                callers.create_task(create(client))
            await eventually(lambda: len(created) > 30)
            await asyncio.to_thread(first.stop)
            stopped.set()
        assert Counter(each.id for each in await client.list_groups()) == Counter(created)


async def test_a_call_that_cannot_be_repeated_waits_for_a_node(link, world):
    link._server.close()
    async with Client(link.address, world.admin.key) as client:
        creating = asyncio.create_task(client.create_group("work"))
        await asyncio.wait([creating], timeout=0.3)
        async with await asyncio.start_server(link._relay, *link.address.split(":")):
            assert (await creating).name == "work"


async def test_a_call_that_may_have_begun_is_not_repeated(link, world):
    async with Client(link.address, world.admin.key) as client:
        await client.whoami()
        link.losing_responses = True
        creating = asyncio.create_task(client.create_group("work"))
        await eventually(lambda: world.admin.ListChannelGroups().groups)
        link.cut()

        with pytest.raises(Unavailable):
            await creating
