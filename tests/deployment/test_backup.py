"""The documented backup and restore, and what clients see afterwards."""

import asyncio
import os
import subprocess
from contextlib import aclosing
from pathlib import Path

import psycopg
import pytest
from psycopg import sql

from compass_cli.stack.binaries import find_program
from compass_cli.stack.child import start_together, stop_together
from compass_client import Client, Runner, Unauthenticated, text_of
from tests.deployment.drills import documented, first_key
from tests.sdk.support import Script, soon, texts


def run(script, urls, folder):
    path = f"{Path(find_program('pg_dump')).parent}:{os.defpath}"
    env = {"PATH": path, "COMPASS_MIGRATION_DATABASE_URL": urls.owner}
    done = subprocess.run(["sh", "-ec", script], env=env, cwd=folder, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def contents(servers, urls):
    """Read as a superuser, whom no policy limits."""
    name = urls.owner.rpartition("/")[2]
    with psycopg.connect(servers.postgres.url("postgres", name)) as conn:
        tables = conn.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        rows = sql.SQL("SELECT to_jsonb(t) FROM {} t ORDER BY 1")
        found = {
            table: conn.execute(rows.format(sql.Identifier(table))).fetchall()
            for (table,) in tables.fetchall()
        }
        guards = """
            SELECT relname, relrowsecurity, relforcerowsecurity, relacl::text,
                   (SELECT count(*) FROM pg_policy WHERE polrelid = c.oid)
            FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' ORDER BY 1
        """
        return found, conn.execute(guards).fetchall()


def test_a_restored_database_has_every_row_and_guard(site, servers, own_fleet):
    own_fleet.start_api()
    for world in own_fleet.world(), own_fleet.world():
        world.admin.post(world.agent("scout").home_channel_id, "kept")
    own_fleet.api.stop()
    original, restored = own_fleet._urls, servers.empty_database()
    back_up, restore = documented("backup.md", "sh")

    run(back_up, original, site.folder)
    run(restore, restored, site.folder)

    assert len(contents(servers, restored)[0]["messages"]) == 2
    assert contents(servers, restored) == contents(servers, original)


async def test_clients_carry_on_from_the_time_of_the_backup(site, servers):
    urls, script = servers.migrated_database(), Script()
    back_up, restore = documented("backup.md", "sh")
    site.env["COMPASS_DATABASE_URL"] = urls.service
    services = api, _, _ = site.start("api", "worker", "sweeper")
    async with Client(api.address, first_key(urls.service)) as admin, Runner(admin) as runner:
        await admin.create_agent("listener"), await admin.create_agent("poller")
        await runner.add(script, (await admin.create_key("listener")).secret)
        revoked = await admin.create_key("poller")
        poller = admin.with_key(revoked.secret)
        await admin.post("poller", "before")
        before = await poller.fetch(wait=10)

        await asyncio.to_thread(run, back_up, urls, site.folder)

        await poller.ack(each.id for each in before.deliveries)
        await admin.revoke_key(revoked.key_id)
        newer = admin.with_key((await admin.create_key("poller")).secret)
        await admin.post("listener", "after")
        assert await script.handle() == ["after"]
        async with aclosing(admin.events()) as events:
            seen = await anext(events)

        await asyncio.to_thread(stop_together, services)
        servers.drop_database(urls)
        servers.postgres.ensure_database(urls.owner.rpartition("/")[2])
        await asyncio.to_thread(run, restore, urls, site.folder)
        await asyncio.to_thread(start_together, services)

        # Enough events for the log to pass the number that the subscriber remembers.
        for number in range(seen.seq):
            await admin.create_task(str(number))
        async with aclosing(admin.events(since_seq=seen.seq, epoch=seen.epoch)) as events:
            assert (await soon(anext(events))).kind == "resync_required"
        assert texts((await poller.fetch(wait=10)).deliveries) == ["before"]
        with pytest.raises(Unauthenticated):
            await newer.whoami()
        await admin.post("listener", "restored")
        assert await script.handle() == ["restored"]
        assert list(map(text_of, await admin.list_messages("listener"))) == ["restored"]
