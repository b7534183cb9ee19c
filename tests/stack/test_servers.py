"""The PostgreSQL and Redis of the local stack, and the folder that they live in."""

import json
import stat

import psycopg
import pytest
import redis

from compass_cli.stack import binaries
from compass_cli.stack.data_folder import FORMAT, open_data_folder
from compass_cli.stack.ports import HOST
from compass_cli.stack.postgres import SUPERUSER
from compass_core.errors import StartupError


def test_both_servers_need_a_password(servers):
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(host=HOST, port=servers.postgres.port, user=SUPERUSER, password="wrong")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(f"redis://{HOST}:{servers.redis.port}").ping()


def test_postgres_is_on_loopback_alone_and_speaks_utf8(servers):
    with servers.postgres.connect_as_superuser() as conn:
        settings = dict(conn.execute("SELECT name, setting FROM pg_settings").fetchall())

    assert settings["listen_addresses"] == HOST
    assert settings["unix_socket_directories"] == ""
    assert settings["server_encoding"] == "UTF8"


def test_a_setting_points_at_installed_programs(tmp_path, monkeypatch):
    (tmp_path / "postgres").touch(mode=0o755)
    monkeypatch.setenv("COMPASS_SERVER_PATH", f"{tmp_path}/nowhere:{tmp_path}")

    assert binaries.find_program("postgres") == str(tmp_path / "postgres")
    with pytest.raises(StartupError, match=r"no `redis-server`.*COMPASS_SERVER_PATH"):
        binaries.find_program("redis-server")


def test_a_failed_install_names_the_cure_and_is_tried_again(tmp_path, monkeypatch):
    attempts = []

    async def offline(prefix, _downloads):
        attempts.append(prefix.exists())
        (prefix / "bin").mkdir(parents=True)
        raise RuntimeError("no route to host")

    monkeypatch.delenv("COMPASS_SERVER_PATH", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(binaries, "_install", offline)

    for _ in range(2):
        with pytest.raises(StartupError, match=r"no route to host.*COMPASS_SERVER_PATH"):
            binaries.find_program("postgres")

    assert attempts == [False, False], "each attempt starts from nothing"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("fleet.json", json.dumps({"format": FORMAT + 1}), f"has format {FORMAT + 1}"),
        ("fleet.json", '{"form', "is damaged"),
        ("env", "SOMEBODY=else", "not a Compass data folder"),
        ("scratch", "notes", "not a Compass data folder"),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused_unharmed(tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)

    with pytest.raises(StartupError, match=expected), open_data_folder(tmp_path):
        pass

    assert (tmp_path / name).read_text() == content


def test_a_new_folder_is_private(tmp_path):
    with open_data_folder(tmp_path / "data"):
        assert stat.S_IMODE((tmp_path / "data").stat().st_mode) == 0o700
        assert stat.S_IMODE((tmp_path / "data" / "fleet.json").stat().st_mode) == 0o600
