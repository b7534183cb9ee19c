"""Where a client finds its server and its key, and when it uses TLS."""

import subprocess
import sys

import pytest

from compass_client import Client, SettingsError, Unauthenticated, Unavailable
from compass_client._settings import resolve_settings


@pytest.fixture(autouse=True)
def env_file(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path)
    return tmp_path / "env"


def resolve(url=None, key=None, tls=None):
    return resolve_settings(url, key, None, tls, None)


async def test_a_default_compass_up_is_found_without_settings(world, env_file):
    env_file.write_text(f"COMPASS_URL={world.address}\nCOMPASS_KEY={world.admin.key}\n")

    async with Client() as client:
        assert (await client.whoami()).account.id == world.admin.id


async def test_the_local_key_is_not_sent_to_another_url(world, env_file, monkeypatch):
    env_file.write_text(f"COMPASS_URL=127.0.0.1:1\nCOMPASS_KEY={world.admin.key}\n")
    monkeypatch.setenv("COMPASS_URL", world.address)

    async with Client() as client:
        with pytest.raises(Unauthenticated, match="Set COMPASS_KEY"):
            await client.whoami()


def test_arguments_beat_variables_which_beat_the_file(env_file, monkeypatch):
    env_file.write_text("COMPASS_URL=127.0.0.1:1\nCOMPASS_KEY=from-file\n")
    monkeypatch.setenv("COMPASS_KEY", " from-variable\n")

    endpoint, credentials = resolve()

    assert (endpoint.url, credentials.key) == ("127.0.0.1:1", "from-variable")
    assert resolve(key="from-argument")[1].key == "from-argument"


@pytest.mark.parametrize(
    ("url", "variable", "tls"),
    [
        ("127.0.0.1:1", "", False),
        ("LocalHost:1", "", False),
        ("[::1]:1", "", False),
        ("127.0.0.1:1", "on", True),
        ("compass.example:1", "", True),
        ("localhost.example:1", "", True),
        ("192.0.2.1:1", "", True),
        ("compass.example:1", "OFF", False),
    ],
)
def test_plaintext_beyond_loopback_has_to_be_asked_for(url, variable, tls, monkeypatch):
    monkeypatch.setenv("COMPASS_TLS", variable)

    assert resolve(url)[0].tls is tls


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ({}, "compass up"),
        ({"url": "https://me:hunter2@localhost:1"}, "host:port"),
        ({"url": "localhost"}, "host:port"),
        ({"url": "localhost:70000"}, "host:port"),
        ({"url": "localhost:1", "key": "hunter2\nmore"}, "COMPASS_KEY"),
        ({"url": "localhost:1", "workspace": "café"}, "COMPASS_WORKSPACE"),
        ({"url": "localhost:1", "ca_file": "missing.pem"}, "COMPASS_TLS_CA_FILE"),
        ({"url": "localhost:1", "ca_file": sys.executable}, "no PEM certificate"),
    ],
)
def test_a_bad_setting_names_its_cure_and_no_secret(arguments, cure):
    with pytest.raises(SettingsError, match=cure) as refusal:
        Client(**arguments)

    assert "hunter2" not in str(refusal.value)


async def test_tls_trusts_the_ca_file_and_not_a_stranger(own_fleet, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=compass -addext"
    subprocess.run(
        [*request.split(), "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
        check=True,
        capture_output=True,
    )
    own_fleet.start_api()
    admin = own_fleet.world().admin
    address = own_fleet.start_api(tls_cert_file=certificate, tls_key_file=key).address

    async with Client(address, admin.key, ca_file=certificate) as client:
        assert (await client.whoami()).account.id == admin.id
    async with Client(address, admin.key, tls=True, retry_for=0) as client:
        with pytest.raises(Unavailable):
            await client.whoami()


def test_importing_the_sdk_loads_nothing_of_the_server():
    code = "import sys, compass_client; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    )

    assert "grpc" in loaded.stdout.split()
    assert not {"compass_core", "sqlalchemy", "celery", "pydantic"} & set(loaded.stdout.split())
