"""`compass doctor` names the broken part."""

import json
import shlex
import subprocess
from contextlib import closing

import pytest

from compass_cli.stack.ports import free_port
from compass_core.store.identity import workspaces
from tests.cli.test_run import examples
from tests.delivery.helpers import query, routed
from tests.support.fleet import Fleet

pytestmark = pytest.mark.slow


@pytest.fixture
def scout(world):
    return world.agent("scout")


def examine(compass, key=None, options=()):
    result = compass.invoke("doctor", "--json", *options, key=key)
    report = json.loads(result.stdout)
    assert result.exit_code == (0 if report["ok"] else 1)
    return report


def statuses(report):
    return {each["name"]: each["status"] for each in report["checks"]}


def diagnosis(compass, key=None, options=()):
    report = examine(compass, key, options)
    (failed,) = [each for each in report["checks"] if each["status"] == "failed"]
    assert failed["name"] == report["broken"]
    return f"{failed['name']}: {failed['detail']} {failed['cure']}"


def test_the_example_of_the_page_passes_and_leaves_nothing_in_sight(compass, world, scout):
    before = compass("tree"), compass("channel", "list"), compass("agent", "list")

    output = compass(*shlex.split(examples("sh")[2])[1:])

    assert [line.split()[0] for line in output.splitlines() if line[0] != " "] == ["ok"] * 9
    assert world.admin.key not in output
    assert (compass("tree"), compass("channel", "list"), compass("agent", "list")) == before


def test_an_agent_keeps_its_mail_and_its_reader(compass, world, scout, listen):
    junior = world.agent("junior", parent=scout)
    stream = listen(scout)
    real = world.admin.post(scout.home_channel_id, "real work")
    routed(world)

    first = examine(compass, scout.key)
    channels = scout.ListChannels().channels
    examine(compass, scout.key)

    assert (statuses(first)["routing"], statuses(first)["hand-over"]) == ("ok", "skipped")
    assert "1 waiting" in first["checks"][-2]["detail"]
    assert scout.ListChannels().channels == channels
    assert [each.message.id for each in scout.PeekInbox().deliveries] == [real.id]
    assert not junior.PeekInbox().deliveries
    world.admin.post(scout.home_channel_id, "more work")
    assert stream.texts(scout, 2) == ["real work", "more work"]


def test_a_member_and_two_services_get_as_far_as_routing(compass, world):
    member = world.user()
    services = [compass("service-key", "create", name).strip() for name in ("ci", "cd")]

    for key in (member.key, *services):
        found = statuses(examine(compass, key))
        assert (found["routing"], found["hand-over"]) == ("ok", "skipped")

    assert not member.ListMyAgents().agents


@pytest.mark.parametrize(
    ("env", "check", "cure"),
    [
        ({"COMPASS_URL": None}, "settings", "Run `compass up`, or set COMPASS_URL"),
        ({"COMPASS_URL": "http://127.0.0.1:1"}, "settings", "host:port"),
        ({"COMPASS_TLS": "on"}, "server", "COMPASS_TLS=off"),
        ({"COMPASS_KEY": None}, "key", "There is no key"),
        ({"COMPASS_KEY": "mistyped"}, "key", "compass key create"),
        ({"COMPASS_WORKSPACE": "elsewhere"}, "workspace", "Correct COMPASS_WORKSPACE"),
    ],
)
def test_a_wrong_setting_is_named(compass, env, check, cure):
    compass.env |= env

    found = diagnosis(compass)

    assert found.startswith(f"{check}: ")
    assert cure in found


def test_a_server_that_is_down_is_named(compass):
    compass.env["COMPASS_URL"] = f"127.0.0.1:{free_port()}"

    status, output, error = compass.main("doctor")

    assert (status, error) == (1, "Error: The server check failed.\n")
    assert "Nothing accepts connections" in output


@pytest.mark.parametrize(
    ("command", "check", "cure"),
    [
        ("grant scout none", "grant", "compass grant OWNER/scout write"),
        ("agent suspend scout", "key", "--undo"),
        ("pause scout", "post", "compass resume scout"),
    ],
)
def test_what_holds_an_agent_back_is_named(compass, scout, command, check, cure):
    compass(*command.split())

    for found in diagnosis(compass, scout.key), diagnosis(compass, options=["--as", "scout"]):
        assert found.startswith(f"{check}: ")
        assert cure in found
    assert len(compass.json("key", "list", "scout")) == 1, "the temporary key is revoked"


def test_a_revoked_key_is_named(compass, world, scout):
    key = world.admin.CreateKey(agent_handle="scout")
    world.admin.RevokeKey(key_id=key.key_id)

    assert diagnosis(compass, key.secret).startswith("key: The key is wrong, expired or revoked")


def test_a_read_grant_is_a_warning(compass, scout):
    compass("grant", "scout", "read")

    report = examine(compass, scout.key)

    assert (report["ok"], statuses(report)["grant"]) == (True, "warning")


@pytest.mark.parametrize(
    ("stall", "named"),
    [
        ("UPDATE unrouted SET queued_at = now() - interval '1 min'", "waited for routing"),
        ("UPDATE turns SET expires_at = now() - interval '1 min'", "outlived its lease"),
        ("UPDATE pending_events SET at = now() - interval '1 min'", "Start a sweeper"),
        ("UPDATE readers SET stalled_on = '', stalled_since = now() - interval '1 min'", "handed"),
    ],
)
def test_work_that_has_stopped_elsewhere_is_named(compass, unswept, listen, stall, named):
    world = unswept.world()
    scout = world.agent("scout")
    scout.BeginTurn()
    listen(scout, turn_id=query(world, "SELECT id FROM turns")[0][0])
    world.admin.post(scout.home_channel_id, "held back", streaming=True)
    query(
        world,
        "INSERT INTO unrouted (channel_id, seq, message_id) "
        "SELECT channel_id, seq, id FROM messages",
    )
    compass.env |= {"COMPASS_URL": world.address, "COMPASS_KEY": world.admin.key}
    assert statuses(examine(compass))["progress"] == "ok"

    query(world, stall)

    found = diagnosis(compass, world.user().key)
    assert found.startswith("progress: ")
    assert named in found


@pytest.fixture(scope="module")
def unswept(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unswept")
    with closing(Fleet(servers, servers.redis, folder, redis_prefix="unswept")) as fleet:
        fleet.start_api()
        fleet.start_worker()
        yield fleet


def test_a_fleet_with_tls_and_no_worker_is_mended_step_by_step(
    compass, own_fleet, tmp_path, monkeypatch
):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ("-addext", "subjectAltName=IP:127.0.0.1")
    subprocess.run([*request.split(), *names, "-keyout", key, "-out", certificate], check=True)
    api = own_fleet.start_api(tls_cert_file=certificate, tls_key_file=key)
    with own_fleet.database.transaction(None) as conn:
        admin_key = workspaces.bootstrap(conn, "main", "ana")
    compass.env |= {"COMPASS_URL": api.address, "COMPASS_KEY": admin_key}

    assert "Set COMPASS_TLS=on" in diagnosis(compass)
    compass.env["COMPASS_TLS"] = "on"
    assert "Set COMPASS_TLS_CA_FILE" in diagnosis(compass)
    compass.env["COMPASS_TLS_CA_FILE"] = str(certificate)
    with monkeypatch.context() as patch:
        patch.setattr("compass_cli.commands.doctor.round_trip._PATIENCE_SECONDS", 0.2)
        assert diagnosis(compass).startswith("routing: Nothing routed the post")

    own_fleet.redis.kill()
    own_fleet.start_sweeper(sweep_interval_seconds=0.1)
    found = diagnosis(compass)
    assert found.startswith("routing: Two posts were routed late")
    assert "Redis" in found
    assert compass.json("agent", "list") == []
