"""The production commands, and what they refuse to start on."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from compass_cli.stack.ports import HOST, free_port
from compass_cli.stack.postgres import SERVICE, SUPERUSER
from compass_core.db.schema import check_database, migrate
from compass_core.errors import StartupError
from compass_core.settings import Settings
from tests.support.command import error_line, run_compass
from tests.support.servers import settings_for

pytestmark = pytest.mark.slow

ROLES_PAGE = Path(__file__).parents[2] / "docs/operate/postgresql.md"


@pytest.fixture(scope="module")
def unmigrated(servers):
    return servers.empty_database()


@pytest.fixture(scope="module")
def migrated(servers):
    return servers.migrated_database()


def env_for(servers, urls, **others):
    return {"COMPASS_DATABASE_URL": urls.service, "COMPASS_REDIS_URL": servers.redis.url, **others}


def test_a_missing_database_url_is_named():
    assert "COMPASS_DATABASE_URL: is not set" in error_line(run_compass("migrate"))


def test_every_bad_setting_is_named_and_no_password_is_shown():
    env = {"COMPASS_DATABASE_URL": "mysql://me:hunter2@localhost/x", "COMPASS_POST_RATE": "fast"}

    error = error_line(run_compass("worker", env=env))

    assert "COMPASS_DATABASE_URL" in error
    assert "COMPASS_POST_RATE" in error
    assert "hunter2" not in error


@pytest.mark.parametrize("command", ["api", "worker", "sweeper", "bootstrap"])
def test_a_schema_that_is_behind_is_refused(servers, unmigrated, command):
    error = error_line(run_compass(command, env=env_for(servers, unmigrated)))

    assert "Run `compass migrate`" in error


def test_a_newer_schema_is_served_during_a_rolling_upgrade(servers):
    urls = servers.migrated_database()
    with psycopg.connect(urls.owner) as conn:
        conn.execute("UPDATE alembic_version SET version_num = '9999'")

    check_database(settings_for(urls))

    assert migrate(settings_for(urls)) == "9999"


def test_a_role_that_can_bypass_row_level_security_is_refused(servers, migrated):
    for url in migrated.owner, servers.postgres.url(SUPERUSER, "postgres"):
        with pytest.raises(StartupError, match="can bypass row-level security"):
            check_database(Settings(database_url=url))


def test_a_wrong_password_is_reported_but_not_shown(servers):
    url = f"postgresql://{SERVICE}:hunter2@{HOST}:{servers.postgres.port}/postgres"

    with pytest.raises(StartupError, match="password authentication failed") as caught:
        check_database(Settings(database_url=url))

    assert "hunter2" not in str(caught.value)


def test_a_database_that_is_down_is_reported():
    with pytest.raises(StartupError, match="Check COMPASS_DATABASE_URL"):
        check_database(Settings(database_url=f"postgresql://me@{HOST}:{free_port()}/x"))


def test_migrating_needs_the_owner(unmigrated):
    with pytest.raises(StartupError, match="COMPASS_MIGRATION_DATABASE_URL is not set"):
        migrate(Settings(database_url=unmigrated.service))


def test_plaintext_beyond_loopback_is_refused(servers, migrated):
    env = env_for(servers, migrated, COMPASS_API_ADDRESS="0.0.0.0:0")

    assert "COMPASS_ALLOW_PLAINTEXT" in error_line(run_compass("api", env=env))


def test_a_taken_metrics_port_is_named(servers, migrated):
    with socket.create_server((HOST, 0)) as taken:
        env = env_for(servers, migrated, COMPASS_METRICS_ADDRESS=f"{HOST}:{taken.getsockname()[1]}")

        assert "COMPASS_METRICS_ADDRESS" in error_line(run_compass("sweeper", env=env))


def test_the_production_set_up_works_as_documented(servers):
    (statements,) = re.findall(r"```sql\n(.*?)```", ROLES_PAGE.read_text(), re.DOTALL)
    with servers.postgres.connect_as_superuser() as conn:
        # The roles of the other tests have the documented names already.
        for statement in statements.replace("compass", "documented").split(";")[:-1]:
            conn.execute(statement)
    database = f"{HOST}:{servers.postgres.port}/documented"
    env = {
        "COMPASS_DATABASE_URL": f"postgresql://documented_service:SERVICE_PASSWORD@{database}",
        "COMPASS_MIGRATION_DATABASE_URL": f"postgresql://documented_owner:OWNER_PASSWORD@{database}",
    }

    with ThreadPoolExecutor() as pool:
        migrations = list(pool.map(lambda _: run_compass("migrate", env=env), range(2)))
    first, second = run_compass("bootstrap", env=env), run_compass("bootstrap", env=env)

    assert [(result.returncode, result.stderr) for result in migrations] == [(0, "")] * 2
    assert first.returncode == 0, first.stderr
    assert len(first.stdout.split()) == 1, "the key alone, so that a script can capture it"
    assert "main" in error_line(second)
