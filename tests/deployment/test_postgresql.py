"""The documented set-up, by an administrator who is no superuser, on two versions."""

from pathlib import Path

import psycopg
import pytest

from compass_cli.stack.ports import HOST
from compass_cli.stack.postgres import Postgres, new_passwords
from compass_client import Client
from tests.deployment.drills import documented
from tests.support.command import run_compass
from tests.support.traffic import traffic


@pytest.fixture(params=["embedded", "distribution"])
def postgres(request, site, monkeypatch):
    if request.param == "distribution":
        folders = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        assert folders, "There is no PostgreSQL in /usr/lib. Install the package postgresql."
        monkeypatch.setenv("COMPASS_SERVER_PATH", str(folders[0].parent))
    server = Postgres(site.folder / "pg", new_passwords(), site.folder, site.reaper, durable=False)
    server.start()
    yield server
    server.stop()


async def test_a_fleet_runs_where_nobody_is_a_superuser(site, postgres, caplog):
    host = f"{HOST}:{postgres.port}"
    with postgres.connect_as_superuser() as conn:
        conn.execute("CREATE ROLE customer LOGIN CREATEROLE CREATEDB PASSWORD 'secret'")
    (statements,) = documented("postgresql.md", "sql")
    with psycopg.connect(f"postgresql://customer:secret@{host}/postgres", autocommit=True) as conn:
        for statement in statements.split(";")[:-1]:
            conn.execute(statement)
    site.env["COMPASS_DATABASE_URL"] = (
        f"postgresql://compass_service:SERVICE_PASSWORD@{host}/compass"
    )
    owner = f"postgresql://compass_owner:OWNER_PASSWORD@{host}/compass"

    migrated = run_compass("migrate", env={**site.env, "COMPASS_MIGRATION_DATABASE_URL": owner})
    assert migrated.returncode == 0, migrated.stderr
    key = run_compass("bootstrap", env=site.env).stdout
    api, _, _ = site.start("api", "worker", "sweeper")

    async with Client(api.address, key) as admin, traffic(admin, caplog) as load:
        assert [message.id for message in await admin.search("3", channel=load.channel.id)]
    assert site.complaints() == []
