"""The schema moves on, and every service is replaced, while clients notice nothing."""

import asyncio

import psycopg
from psycopg import sql

from compass.v1 import comms_pb2
from compass_cli.stack.ports import HOST, is_listening
from compass_client import Client
from compass_core.encryption import new_key
from tests.deployment.drills import first_key, terminate, unexpected_in_upgrade
from tests.mcp.support import over_http, texts
from tests.support.traffic import balancer, traffic
from tests.support.waiting import eventually


def migrate_to_a_later_release(owner_url):
    """One more column in every table, under the statements that the services have prepared."""
    with psycopg.connect(owner_url, autocommit=True) as conn:
        tables = conn.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        for (table,) in tables.fetchall():
            conn.execute(sql.SQL("ALTER TABLE {} ADD later text").format(sql.Identifier(table)))
        conn.execute("UPDATE alembic_version SET version_num = '9999'")


def is_online(agent):
    (entry,) = agent.GetRoster(scope=comms_pb2.ROSTER_SCOPE_SUBTREE).entries
    return entry.presence == comms_pb2.AGENT_PRESENCE_IDLE


async def test_a_rolling_upgrade_under_load_goes_unnoticed(site, servers, caplog):
    urls = servers.migrated_database()
    site.env["COMPASS_DATABASE_URL"] = urls.service
    site.env["COMPASS_ENCRYPTION_KEYS"] = new_key()
    with psycopg.connect(urls.owner) as conn:
        # The next turn would erase the record of a failed one. This makes it an error in a log.
        conn.execute("ALTER TABLE turns ADD CHECK (failures = 0)")
    first, second, *others = site.start("api", "api", "worker", "sweeper", "waker")
    async with (
        balancer([first.api_port, second.api_port]) as address,
        Client(address, first_key(urls.service)) as admin,
        traffic(admin, caplog) as load,
    ):
        await asyncio.to_thread(migrate_to_a_later_release, urls.owner)
        await load.flows()
        await asyncio.to_thread(site.start, "worker", "sweeper")
        for service in others:
            await asyncio.to_thread(terminate, service)
            await load.flows()
        await asyncio.to_thread(terminate, first)
        await load.flows()
        await asyncio.to_thread(first.start)
        await asyncio.to_thread(terminate, second)

    assert unexpected_in_upgrade(site) == []


async def test_a_web_node_finishes_its_calls_before_it_stops(site, world):
    scout = world.agent("scout")
    (web,) = site.start("web", COMPASS_URL=world.address)

    async with over_http(f"http://{HOST}:{web.web_port}/mcp", scout.key) as assistant:
        await assistant.client.list_tools()
        waiting = asyncio.create_task(assistant.wait_for_messages(wait_seconds=20))
        await eventually(lambda: is_online(scout))
        stopping = asyncio.create_task(asyncio.to_thread(terminate, web))
        await eventually(lambda: not is_listening(web.web_port))
        world.admin.post(scout.home_channel_id, "just in time")

        assert texts(await waiting) == ["just in time"]
        await stopping
