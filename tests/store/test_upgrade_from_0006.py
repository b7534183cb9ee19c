"""An event log and a webhook that were stored at schema 0006."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
from alembic import command

import compass_migrations
from compass_core.db import schema
from compass_core.db.database import Database, engine_url
from compass_core.encryption import Keyring
from compass_core.errors import StartupError
from compass_core.ids import new_id
from compass_core.store.base import events
from compass_core.store.oversight import event_feed
from compass_core.store.webhooks import stored_webhooks, webhook_targets
from tests.support.command import run_compass
from tests.support.servers import settings_for
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

# The workspace and the agent are left out, and so are the checks that would miss them.
STORED = """
    SET session_replication_role = replica;
    INSERT INTO event_heads (tenant_id, head) VALUES ('{workspace}', 7);
    INSERT INTO webhooks (tenant_id, agent_id, owner_id, url, origin, secret) VALUES
        ('{workspace}', '{agent}', '{agent}', 'https://a.invalid/b', 'https://a.invalid', 'secret');
    INSERT INTO api_nodes (id, alive_until) VALUES ('{agent}', '{alive_until}');
"""


@pytest.fixture
def urls(servers, monkeypatch):
    urls, upgrade = servers.empty_database(), command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0006"))
        schema.migrate(settings_for(urls))
    return urls


def test_a_migration_that_loses_its_locks_tries_again_or_names_the_cure(urls, monkeypatch):
    with psycopg.connect(urls.owner) as other, monkeypatch.context() as patch:
        other.execute("SELECT FROM mentions")
        patch.setattr(schema, "_ATTEMPTS", 1)
        with pytest.raises(StartupError, match=r"lock timeout.*0011.*changed nothing"):
            schema.migrate(settings_for(urls))
        assert other.execute("SELECT * FROM alembic_version").fetchall() == [("0010",)]

        patch.setattr(schema, "_ATTEMPTS", 2)
        patch.setattr(schema, "time", SimpleNamespace(sleep=lambda _: other.rollback()))
        schema.migrate(settings_for(urls))

    schema.check_database(settings_for(urls))


def test_a_migration_gives_way_to_a_service_that_locks_in_another_order(urls):
    is_waiting = "SELECT FROM pg_locks WHERE relation = 'channels'::regclass AND NOT granted"
    with psycopg.connect(urls.owner) as service, ThreadPoolExecutor() as pool:
        service.execute("SELECT FROM channels")
        migrating = pool.submit(schema.migrate, settings_for(urls))
        wait_until(lambda: service.execute(is_waiting).fetchall())

        # The earlier revisions hold nothing any more, and the last lets go of its keys.
        service.execute("SELECT FROM readers, turns, keys")
        assert service.execute("SELECT * FROM alembic_version").fetchall() == [("0012",)]
        service.commit()

        migrating.result()
    schema.check_database(settings_for(urls))


@pytest.mark.parametrize("is_serving", [True, False], ids=["rolling", "perhaps a backup"])
def test_they_open_whole_and_only_a_log_that_nobody_serves_skips(servers, urls, is_serving):
    settings, workspace_id, agent_id = settings_for(urls), new_id(), new_id()
    superuser = servers.postgres.url("postgres", urls.owner.rpartition("/")[2])
    with psycopg.connect(superuser) as conn:
        until = "infinity" if is_serving else "-infinity"
        conn.execute(STORED.format(workspace=workspace_id, agent=agent_id, alive_until=until))

    schema.migrate(settings)

    keyring = Keyring(settings.encryption_keys)
    with closing(Database(settings)) as database:
        assert stored_webhooks.encrypt_plain(database, keyring).changed == 1
        with database.transaction(workspace_id) as conn:
            (row,) = webhook_targets.lock(conn, [agent_id])
            events.record(conn, "account_changed", agent_id)
            assert (event_feed.catch_up(conn).head == 8) is is_serving
            assert events.continues_from(conn, 7)
            assert events.continues_from(conn, 8) is is_serving
    assert (row.url, row.secret) == ("", b"")
    target = webhook_targets.Target("https://a.invalid/b", b"secret")
    assert webhook_targets.read(row, keyring) == target


def test_several_replicas_may_migrate_at_once(urls):
    programs = {"COMPASS_DATABASE_URL": urls.service, "COMPASS_MIGRATION_DATABASE_URL": urls.owner}
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run_compass("migrate", env=programs), range(3)))

    assert [each.returncode for each in results] == [0, 0, 0]
    # As one that was overtaken would.
    owner_url = engine_url(settings_for(urls).migration_database_url)
    compass_migrations.upgrade(owner_url, "unused", "0008")
    schema.check_database(settings_for(urls))
