"""A statement that is committed in one round trip keeps the rules of any other transaction."""

import asyncio

import pytest
import sqlalchemy as sa

from compass_core.db.database import AsyncDatabase
from compass_core.db.errors import DatabaseTrouble
from compass_core.db.queries import Query, Statement, run_together
from tests.store.workspace import Workspace


def statement(sql):
    return Statement(Query(sql), {}, lambda rows: [tuple(row) for row in rows])


@pytest.fixture
async def database(store_settings):
    database = AsyncDatabase(store_settings, on_queued=print)
    yield database
    await database.close()


async def test_it_sees_one_workspace_and_leaves_no_setting_behind(store, database):
    one, two = Workspace(store), Workspace(store)
    accounts = statement(
        "SELECT id, current_setting('statement_timeout') FROM accounts WHERE kind = 'user'"
    )

    for workspace in one, two, one:
        assert await database.commit(workspace.id, accounts) == [(workspace.admin.id, "30s")]

    async with database.engine.connect() as conn:
        assert (await conn.exec_driver_sql("SELECT count(*) FROM accounts")).scalar() == 0
    assert await database.commit(None, accounts) == []


async def test_it_commits_or_fails_whole(store, database):
    workspace = Workspace(store)
    rename = "UPDATE accounts SET role = '{}' RETURNING 1 / (length(role) - 3)"

    await database.commit(workspace.id, statement(rename.format("kept")))
    with pytest.raises(sa.exc.DataError):
        await database.commit(workspace.id, statement(rename.format("bad")))

    assert workspace.sql("SELECT DISTINCT role FROM accounts") == [("kept",)]
    assert await database.commit(workspace.id, statement("SELECT 1")) == [(1,)]


def test_several_in_one_round_trip_run_in_order_and_fail_with_their_transaction(store):
    workspace = Workspace(store)
    rename = "UPDATE accounts SET role = '{}' RETURNING role"
    read = statement("SELECT DISTINCT role FROM accounts")
    failing = statement("SELECT DISTINCT 1 / (length(role) - 3) FROM accounts")

    before, _, after = workspace.run(run_together, read, statement(rename.format("kept")), read)
    assert (before, after) == ([("",)], [("kept",)])
    # Often enough for the statement after the failure to come due for preparing.
    for _ in range(3):
        with pytest.raises(sa.exc.DataError, match="division by zero"):
            workspace.run(run_together, statement(rename.format("bad")), failing, read)

    assert workspace.run(run_together, failing, None, read) == [[(1,)], None, [("kept",)]]


@pytest.mark.parametrize("way", ["commit", "run"])
async def test_one_lost_connection_replaces_them_all(servers, database, way):
    own_pid = statement("SELECT pg_backend_pid()")

    async def ask():
        if way == "commit":
            return await database.commit(None, own_pid)
        return await database.run(None, own_pid.run)

    pids = {pid for ((pid,),) in await asyncio.gather(ask(), ask(), ask())}
    assert len(pids) > 1
    with servers.postgres.connect_as_superuser() as superuser:
        for pid in pids:
            superuser.execute("SELECT pg_terminate_backend(%s, 10000)", [pid])

    with pytest.raises(DatabaseTrouble):
        await ask()

    assert pids.isdisjoint(pid for ((pid,),) in await asyncio.gather(ask(), ask(), ask()))


async def test_it_outlives_a_migration_that_changes_its_result(own_fleet):
    database = AsyncDatabase(own_fleet.settings, on_queued=print)
    reading = statement("SELECT role FROM accounts")
    for _ in range(3):
        await database.commit(None, reading)

    with own_fleet.owner_engine.begin() as owner:
        owner.exec_driver_sql("ALTER TABLE accounts ALTER role TYPE varchar(500)")

    assert await database.commit(None, reading) == []
    await database.close()
