"""The last release's services run beside today's during a rolling upgrade."""

import asyncio
import itertools

import pytest

from compass_client import Client, Listener
from compass_core.db import schema
from tests.deployment.drills import terminate, unexpected_in_upgrade
from tests.support.servers import ENCRYPTION_KEY, settings_for
from tests.support.traffic import balancer, traffic

# The first to run installs the release.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

# More than are steered by a row each.
AGENTS = 40


@pytest.fixture
def installed(released, site, servers):
    """A database as the last release leaves it: the admin's key, and the way to migrate it."""
    urls = servers.empty_database()
    site.env |= {"COMPASS_DATABASE_URL": urls.service, "COMPASS_ENCRYPTION_KEYS": ENCRYPTION_KEY}
    released(site.env | {"COMPASS_MIGRATION_DATABASE_URL": urls.owner}, "migrate")
    return released(site.env, "bootstrap"), lambda: schema.migrate(settings_for(urls))


async def test_the_documented_order_goes_unnoticed_under_load(released, site, installed, caplog):
    key, migrate = installed
    *old, old_api = site.start("worker", "sweeper", "api", python=released.python)
    ports = [old_api.api_port]
    async with (
        balancer(ports) as address,
        Client(address, key) as admin,
        traffic(admin, caplog) as load,
    ):
        await asyncio.to_thread(migrate)
        await load.flows()
        await asyncio.to_thread(site.start, "worker", "sweeper")
        await load.flows()
        for service in old:
            await asyncio.to_thread(terminate, service)
            await load.flows()
        (new_api,) = await asyncio.to_thread(site.start, "api")
        ports.append(new_api.api_port)
        await asyncio.to_thread(terminate, old_api)

    assert unexpected_in_upgrade(site) == []


@pytest.mark.parametrize("worker", ["old", "new"])
async def test_a_post_on_either_node_is_pushed_on_either(released, site, installed, worker):
    """With no sweeper, so that the two releases' tasks and announcements must fit each other."""
    key, migrate = installed
    migrate()
    site.start("worker", **({"python": released.python} if worker == "old" else {}))
    nodes = [*site.start("api", python=released.python), *site.start("api")]
    async with Client(nodes[0].address, key) as admin:
        handles = [f"agent-{number}" for number in range(AGENTS)]
        for handle in handles:
            await admin.create_agent(handle)
        keys = [(await admin.create_key(agent=handle)).secret for handle in handles]
        channel = await admin.create_channel("all", members=handles)
        await admin.update_members(channel, subscribe=handles)

    def replays():
        name = "compass_delivery_query_seconds_count"
        return sum(each.metric(name, query="UndeliveredMessages") for each in site.children)

    for posting, listening in itertools.product(nodes, repeat=2):
        async with (
            Client(posting.address, key) as poster,
            Client(listening.address, key) as reader,
            Listener(reader) as listener,
        ):
            await asyncio.gather(*map(listener.add, keys))
            counts = []
            for text, is_steer in ("first", False), ("plain", False), ("@agents go", True):
                posted, got = await poster.post(channel, text), []
                async with asyncio.timeout(30):
                    async for batch in listener:
                        got += [
                            (agent.handle, each.id, each.is_steer)
                            for agent in batch.agents
                            for each in batch.deliveries
                        ]
                        listener.ack(batch)
                        if len(got) >= AGENTS:
                            break

                assert sorted(got) == sorted((each, posted.id, is_steer) for each in handles)
                counts.append(replays())
            # The first waited for the attaches. A node replays what it cannot decode.
            assert counts[0] == counts[1] == counts[2] > 0
    assert unexpected_in_upgrade(site) == []
