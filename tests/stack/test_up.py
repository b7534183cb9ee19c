"""`compass up`, as a real process."""

import signal
import socket
import stat
import sys
from contextlib import closing, suppress
from urllib.parse import urlsplit

import grpc
import psutil
import pytest

from compass_cli.stack.ports import HOST
from tests.mcp.support import over_http
from tests.monitoring.pages import assert_page_describes, assert_page_lists_duties
from tests.support.command import error_line, run_compass
from tests.support.errors import refused
from tests.support.up import ANY_PORTS, Up
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def handles(up):
    return {account.handle for account in up.admin.ListAccounts().accounts}


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    data = tmp_path_factory.mktemp("up") / "my data"
    with closing(Up(data, COMPASS_MAX_HANDLE_LENGTH="20")) as up:
        yield up.wait_ready()


def test_the_env_file_is_private_and_lets_the_admin_in(up):
    identity = up.admin.GetCurrentIdentity()

    assert stat.S_IMODE((up.data / "env").stat().st_mode) == 0o600
    assert set(up.env) == {
        "COMPASS_URL",
        "COMPASS_KEY",
        "COMPASS_HTTP_URL",
        "COMPASS_DATABASE_URL",
        "COMPASS_REDIS_URL",
    }
    assert identity.account.handle == "admin"
    assert [workspace.slug for workspace in identity.workspaces] == ["main"]


def test_it_prints_a_link_that_signs_the_admin_in_once(up):
    address, _, code = up.process.stdout.readline().split()[1].partition("#")

    assert address == f"{up.env['COMPASS_HTTP_URL']}/sign-in"
    assert up.admin.RedeemSignInCode(code=code).secret
    with refused("NOT_FOUND"):
        up.admin.RedeemSignInCode(code=code)


def test_settings_reach_the_services(up):
    with refused("INVALID_ARGUMENT", contains="20"):
        up.admin.CreateAgent(handle="a" * 21)


def test_one_endpoint_serves_the_metrics_of_every_service(up):
    families = up.metrics()

    names = [family.name for family in families]
    assert len(names) == len(set(names))
    answered = {sample.labels["service"]: sample.value for sample in families[0].samples}
    assert answered == {"api": 1, "worker": 1, "waker": 1, "sweeper": 1, "web": 1}
    assert {sample.labels["service"] for family in families[1:] for sample in family.samples} == {
        *answered
    }


def test_the_metrics_page_agrees_with_the_endpoint(up):
    up.admin.GetCurrentIdentity()
    wait_until(lambda: "compass_cursor_lag_messages" in {family.name for family in up.metrics()})

    assert_page_describes(up.metrics())
    assert_page_lists_duties(up.metrics())


async def test_the_http_port_serves_mcp(up):
    async with over_http(f"{up.env['COMPASS_HTTP_URL']}/mcp", up.env["COMPASS_KEY"]) as admin:
        assert (await admin.get_current_identity())["handle"] == "admin"


def test_no_secret_is_in_a_log_or_a_command_line(up):
    passwords = [urlsplit(up.env[f"COMPASS_{name}_URL"]).password for name in ("DATABASE", "REDIS")]
    logs = [file.read_text() for file in (up.data / "logs").iterdir()]
    commands = [" ".join(process.cmdline()) for process in alive(up.descendants())]

    public = "\n".join([up.ready_line, *logs, *commands])

    assert [secret for secret in (up.env["COMPASS_KEY"], *passwords) if secret in public] == []


def test_a_second_up_on_the_same_folder_is_refused(up):
    error = error_line(run_compass("up", "--data", up.data, *ANY_PORTS))

    assert "already running" in error
    assert "admin" in handles(up)


@pytest.mark.parametrize("name", ["api", "worker", "sweeper", "web", "redis-server", "postgres"])
def test_a_child_that_dies_is_restarted(up, name):
    def serves():
        with suppress(grpc.RpcError, OSError):
            return handles(up) and all(sample.value for sample in up.metrics()[0].samples)

    victim = up.child(name)
    family = [victim, *victim.children()]

    victim.kill()

    wait_until(lambda: not alive(family), timeout=30)
    wait_until(lambda: up.child(name), timeout=30)
    assert wait_until(serves, timeout=30)


def test_data_and_key_outlast_every_way_of_stopping_and_no_process_does(tmp_path):
    keys, created = set(), set()
    for stop in signal.SIGINT, signal.SIGKILL, signal.SIGTERM:
        with closing(Up(tmp_path)) as up:
            up.wait_ready()
            assert created <= handles(up)
            keys.add(up.env["COMPASS_KEY"])
            created.add(up.admin.CreateAgent(handle=stop.name.lower()).account.handle)
            descendants = up.descendants()

            up.process.send_signal(stop)
            status = up.process.wait()

        if stop == signal.SIGKILL:
            # Not waited for: the next run must cope while these are still shutting down.
            orphans = descendants
        else:
            assert (status, alive(descendants)) == (0, [])

    assert alive(orphans) == []
    assert len(keys) == 1


def test_an_interrupted_start_leaves_no_process(tmp_path):
    with closing(Up(tmp_path)) as up:
        wait_until(lambda: up.child("sweeper"), timeout=60)
        descendants = up.descendants()

        up.process.terminate()

        assert (up.process.wait(), alive(descendants)) == (0, [])


def test_a_signal_whose_interrupt_is_swallowed_still_stops_it(tmp_path):
    program = """
import signal
from compass_cli import __main__, stack

class Finalized:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def local_fleet(*arguments, start=stack.local_fleet):
    Finalized()
    return start(*arguments)

stack.local_fleet = local_fleet
__main__.main()
"""
    with closing(Up(tmp_path, [sys.executable, "-c", program])) as up:
        assert up.process.stdout.readline().startswith("ready")
        assert up.process.wait(timeout=60) == 0


@pytest.mark.parametrize("option", ["--port", "--http-port"])
def test_a_taken_port_is_refused(tmp_path, option):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]

        error = error_line(run_compass("up", "--data", tmp_path, *ANY_PORTS, option, port))

    assert f"port {port}" in error
    assert option in error


def test_a_bad_setting_is_named_before_anything_starts(tmp_path):
    result = run_compass("up", "--data", tmp_path, *ANY_PORTS, env={"COMPASS_POST_RATE": "fast"})

    assert "COMPASS_POST_RATE" in error_line(result)
    assert not (tmp_path / "postgres").exists()


def test_a_service_that_cannot_start_is_quoted_and_the_servers_are_stopped(tmp_path):
    missing = str(tmp_path / "missing.pem")
    env = {"COMPASS_TLS_CERT_FILE": missing, "COMPASS_TLS_KEY_FILE": missing}

    error = error_line(run_compass("up", "--data", tmp_path, *ANY_PORTS, env=env))

    assert f"api did not start: Cannot read {missing}" in error
    assert not (tmp_path / "postgres" / "data" / "postmaster.pid").exists()
