"""The services behind PgBouncer in transaction mode."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from compass_cli.stack import unprivileged
from compass_cli.stack.ports import HOST, free_port
from compass_client import Client, Unavailable
from compass_core.db.database import Database
from compass_core.db.queries import execute
from compass_core.settings import Settings
from tests.deployment.drills import documented, first_key, installed
from tests.support.faults import family, frozen
from tests.support.traffic import traffic


def start_pgbouncer(site, servers):
    """Returns the direct URL, split, and the pooled one."""
    direct, port = urlsplit(servers.migrated_database().service), free_port()
    users, config = site.folder / "userlist.txt", site.folder / "pgbouncer.ini"
    users.write_text(f'"{direct.username}" "{direct.password}"\n')
    (text,) = documented("pgbouncer.md", "ini")
    text = text.replace("db.example.com port=5432", f"{HOST} port={direct.port}")
    text = text.replace("dbname=compass", f"dbname={direct.path[1:]}").replace("6432", str(port))
    # So few connections that every one passes from client to client.
    text = text.replace("userlist.txt", str(users)).replace("pool_size = 10", "pool_size = 3")
    config.write_text(f"{text}unix_socket_dir =\n")
    site.serve([*unprivileged.command_prefix(), installed("pgbouncer", "pgbouncer"), config], port)
    return direct, f"postgresql://{direct.username}:{direct.password}@{HOST}:{port}/compass"


def test_a_worker_does_not_take_a_full_pool_for_a_silent_server(site, servers):
    _, pooled = start_pgbouncer(site, servers)
    settings = Settings(database_url=pooled, database_prepared_statements=False)

    def slow(_):
        with database.transaction(None) as conn:
            return execute(conn, "SELECT 1 FROM pg_sleep(7)").fetchone()

    with closing(Database(settings)) as database, ThreadPoolExecutor(3) as threads:
        assert list(threads.map(slow, range(3))) == [(1,)] * 3


async def test_a_frozen_server_behind_it_makes_posts_unavailable_and_not_late(site, servers):
    direct, pooled = start_pgbouncer(site, servers)
    site.env |= {"COMPASS_DATABASE_URL": pooled, "COMPASS_DATABASE_PREPARED_STATEMENTS": "0"}
    (api,) = site.start("api")
    key = first_key(direct.geturl())

    async with Client(api.address, key) as patient, Client(api.address, key, retry_for=0) as once:
        channel = await patient.create_channel("frozen")
        with frozen(family(servers.postgres)):
            for _ in range(3):
                with pytest.raises(Unavailable, match="database is unavailable"):
                    await asyncio.wait_for(once.post(channel.id, "refused"), 20)
        await patient.post(channel.id, "taken")


async def test_two_workspaces_share_pooled_connections(site, servers, caplog):
    direct, pooled = start_pgbouncer(site, servers)
    site.env |= {"COMPASS_DATABASE_URL": pooled, "COMPASS_DATABASE_PREPARED_STATEMENTS": "0"}
    api, _, _ = site.start("api", "worker", "sweeper")

    async with (
        Client(api.address, first_key(direct.geturl())) as one,
        Client(api.address, first_key(direct.geturl(), "other")) as other,
        traffic(one, caplog),
        traffic(other, caplog) as load,
    ):
        await load.flows(posts=30)
    assert site.complaints() == []
