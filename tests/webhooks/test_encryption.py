"""Webhooks are stored encrypted: those set now, those from before the key, and after a rotation."""

import base64
import json
import stat
import subprocess
from contextlib import closing

import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook

from compass.v1 import webhook_pb2 as pb
from compass_cli.stack import local_fleet
from compass_cli.stack.binaries import find_program
from compass_cli.stack.data_folder import open_data_folder
from compass_client import Client
from compass_core.encryption import new_key
from compass_core.errors import StartupError
from compass_core.ids import new_id
from compass_core.settings import load_settings
from tests.support.command import run_compass
from tests.support.errors import refused
from tests.support.fleet import Fleet
from tests.support.servers import ENCRYPTION_KEY, owner_url
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

SECRET = b"thirty-two bytes of plain secret"
SHOWN_SECRET = f"whsec_{base64.b64encode(SECRET).decode()}"


@pytest.fixture
def fleet(servers, tmp_path):
    settings = {
        "redis_prefix": new_id(),
        "sweep_interval_seconds": 0.1,
        "webhook_retry_seconds": 0.1,
        "webhook_allowed_networks": "127.0.0.1",
    }
    with closing(Fleet(servers, servers.redis, tmp_path, **settings)) as fleet:
        fleet.waker = None
        yield fleet


def sql(fleet, statement, **values):
    with fleet.owner_engine.begin() as conn:
        conn.execute(sa.text(statement), values)


def store_as_the_release_before(fleet, agent, origin):
    sql(
        fleet,
        """INSERT INTO webhooks (tenant_id, agent_id, owner_id, url, origin, secret)
           VALUES (:workspace, :agent, :owner, :url, :origin, :secret)
           ON CONFLICT (agent_id, tenant_id) DO UPDATE
           SET url = excluded.url, origin = excluded.origin, secret = excluded.secret""",
        workspace=agent.world.id,
        agent=agent.id,
        owner=agent.owner.id,
        url=f"{origin}/hush",
        origin=origin,
        secret=SECRET,
    )


def dump(url):
    command = [find_program("pg_dump"), "--enable-row-security", "--data-only", url]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def leaks(fleet, *words):
    text = dump(owner_url(fleet.settings))
    return [word for word in words if word in text or word.encode().hex() in text]


def ops(fleet, command, keys):
    done = run_compass("ops", command, "--json", env=fleet.env | {"COMPASS_ENCRYPTION_KEYS": keys})
    return done.returncode, json.loads(done.stdout or "null"), done.stderr


def assert_called(endpoint, agent, secret):
    endpoint.requests.clear()
    agent.owner.post(agent.home_channel_id, "wake up")
    (request,) = endpoint.wait_for(1)
    assert request.target == "/hush"
    assert Webhook(secret).verify(request.body, request.headers)["type"] == "agent.wake"


def test_a_dump_holds_no_part_of_a_webhook_and_a_copied_value_does_not_open(fleet):
    fleet.start_api()
    world = fleet.world()
    scout, _ = world.agent("scout"), world.agent("thief")
    made = world.admin.SetWebhook(agent_handle="scout", url="https://u:hush@hook.invalid/hush")
    world.admin.SetWebhook(agent_handle="thief", url="https://other.invalid")

    secret = base64.b64decode(made.secret.removeprefix("whsec_")).hex()
    assert leaks(fleet, "hush", "hook.invalid", secret, scout.id) == [scout.id]

    copy = "UPDATE webhooks SET encrypted = (SELECT encrypted FROM webhooks WHERE agent_id = :id)"
    sql(fleet, copy, id=scout.id)
    origins = {each.agent_handle: each.origin for each in world.admin.ListWebhooks().webhooks}
    assert origins == {"scout": "https://hook.invalid", "thief": ""}


def test_without_a_key_old_webhooks_are_called_and_with_one_they_are_encrypted(fleet, endpoint):
    _, _, keyless = fleet._start(["api", "sweeper", "waker"], {"encryption_keys": ""})
    world = fleet.world()
    scout = world.agent("scout")
    store_as_the_release_before(fleet, scout, endpoint.origin)

    with refused("FAILED_PRECONDITION", contains="COMPASS_ENCRYPTION_KEYS"):
        world.admin.SetWebhook(agent_handle="scout", url=endpoint.origin)
    assert world.admin.ListWebhooks().webhooks[0].origin == endpoint.origin
    assert_called(endpoint, scout, SHOWN_SECRET)

    keyless.stop()
    sql(fleet, "INSERT INTO api_nodes (id, alive_until) VALUES (:id, 'infinity')", id=new_id())
    (waker,) = fleet._start(["waker"], {})
    assert_called(endpoint, scout, SHOWN_SECRET)
    assert "Finish the upgrade" in ops(fleet, "encrypt-webhooks", ENCRYPTION_KEY)[2]
    assert leaks(fleet, "hush") == ["hush"]

    sql(fleet, "DELETE FROM api_nodes WHERE revision = '0006'")
    wait_until(lambda: "1 of them just now" in waker.log())
    assert leaks(fleet, "hush", endpoint.origin, SECRET.decode()) == []
    sql(fleet, "UPDATE webhooks SET next_attempt_at = now()")
    assert_called(endpoint, scout, SHOWN_SECRET)


def test_a_rotation_keeps_the_secret_and_a_missing_key_is_named(fleet, endpoint):
    fleet._start(["api", "sweeper"], {})
    world, new = fleet.world(), new_key()
    scout = world.agent("scout")
    secret = world.admin.SetWebhook(agent_handle="scout", url=f"{endpoint.origin}/hush").secret
    (waker,) = fleet._start(["waker"], {"encryption_keys": new})

    world.admin.post(scout.home_channel_id, "waits")
    wait_until(
        lambda: (
            world.admin.ListWebhooks().webhooks[0].last_attempt.outcome
            == pb.WAKE_OUTCOME_UNREADABLE
        )
    )
    status, tally, error = ops(fleet, "encrypt-webhooks", new)
    assert (status, tally, endpoint.connections) == (1, {"changed": 0, "unreadable": 1}, 0)
    assert "No key in COMPASS_ENCRYPTION_KEYS fits 1 webhook" in error

    for changed in 1, 0:
        done = ops(fleet, "encrypt-webhooks", f"{new},{ENCRYPTION_KEY}")
        assert done == (0, {"changed": changed, "unreadable": 0}, "")
    sql(fleet, "UPDATE webhooks SET next_attempt_at = now()")
    assert_called(endpoint, scout, secret)
    assert "fits 1 webhooks" in waker.log()
    assert new not in waker.log()


def test_the_release_before_can_replace_a_webhook_and_be_gone_back_to(fleet):
    fleet.start_api()
    world = fleet.world()
    scout = world.agent("scout")
    world.admin.SetWebhook(agent_handle="scout", url="https://first.invalid")

    store_as_the_release_before(fleet, scout, "https://second.invalid")
    assert world.admin.ListWebhooks().webhooks[0].origin == "https://second.invalid"

    for command in "encrypt-webhooks", "decrypt-webhooks":
        assert ops(fleet, command, ENCRYPTION_KEY) == (0, {"changed": 1, "unreadable": 0}, "")
    with fleet.owner_engine.begin() as conn:
        stored = conn.exec_driver_sql("SELECT url, origin, secret, encrypted FROM webhooks").all()
    assert stored == [("https://second.invalid/hush", "https://second.invalid", SECRET, None)]


async def test_up_makes_a_private_key_and_rotates_to_the_first_in_its_file(tmp_path):
    file = tmp_path / "encryption.keys"
    with local_fleet(tmp_path) as up:
        async with Client(up.env["COMPASS_URL"], up.env["COMPASS_KEY"]) as admin:
            await admin.create_agent("scout")
            await admin.set_webhook("scout", "https://hook.invalid/hush")
        assert "hook.invalid" not in dump(up.owner_url)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    new = new_key()
    file.write_text(f"{new}\n{file.read_text()}")
    with local_fleet(tmp_path) as up:
        done = run_compass("ops", "encrypt-webhooks", env=up.env | {"COMPASS_ENCRYPTION_KEYS": new})
        assert (done.returncode, done.stdout) == (0, "Encrypted 0 webhooks.\n")
        async with Client(up.env["COMPASS_URL"], up.env["COMPASS_KEY"]) as admin:
            assert (await admin.list_webhooks())[0].origin == "https://hook.invalid"


@pytest.mark.parametrize("text", ["hush", f"{'a' * 64},hush", "a" * 63])
def test_a_malformed_key_is_refused_and_not_quoted(monkeypatch, tmp_path, text):
    monkeypatch.setenv("COMPASS_DATABASE_URL", "postgresql://unused")
    monkeypatch.setenv("COMPASS_ENCRYPTION_KEYS", text)
    (tmp_path / "encryption.keys").write_text(text)

    with pytest.raises(StartupError, match=r"COMPASS_ENCRYPTION_KEYS: .*openssl rand") as variable:
        load_settings()
    with open_data_folder(tmp_path) as folder, pytest.raises(StartupError, match="backup") as file:
        folder.encryption_keys()

    assert text[-4:] not in f"{variable.value} {file.value}".replace(str(tmp_path), "")
