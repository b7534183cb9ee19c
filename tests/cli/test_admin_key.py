"""Beside a default `compass up`, no model or program is given the admin's key unasked."""

import json

import pytest

from tests.support.command import error_line, run_compass

pytestmark = pytest.mark.slow

CURE = "`compass key create AGENT`"


@pytest.fixture(autouse=True)
def only_the_local_fleet(compass, world, tmp_path):
    (tmp_path / "compass").mkdir()
    (tmp_path / "compass/env").write_text(
        f"COMPASS_URL={world.address}\nCOMPASS_KEY={world.admin.key}\n"
    )
    compass.env |= {"COMPASS_URL": "", "COMPASS_KEY": ""}
    assert compass.json("whoami")["account"]["id"] == world.admin.id


@pytest.mark.parametrize("key", ["", " "])
@pytest.mark.parametrize("command", ["mcp", "wait"])
def test_without_a_key_it_refuses_to_start(compass, command, key):
    error = error_line(run_compass(command, env=compass.env | {"COMPASS_KEY": key}))

    assert "COMPASS_KEY is not set" in error
    assert CURE in error


@pytest.mark.parametrize("command", [["hook"], ["wait", "--wake", "claude-code"]])
def test_without_a_key_a_hook_says_so_and_blocks_nothing(compass, command):
    result = compass.invoke(*command, stdin='{"hook_event_name": "Stop", "session_id": "one"}')

    assert (result.exit_code, result.stdout) == (0, "")
    assert "COMPASS_KEY is not set" in result.stderr
    assert CURE in result.stderr


def test_connect_as_an_agent_saves_that_agents_key(compass, world, tmp_path, monkeypatch):
    scout = world.agent("scout")
    monkeypatch.setenv("HOME", str(tmp_path))
    (project := tmp_path / "project").mkdir()

    compass("connect", "claude-code", "--as", "scout", "--folder", str(project))

    (saved,) = tmp_path.glob("compass/connections/*/connection.json")
    key = json.loads(saved.read_text())["key"]
    assert compass.json("whoami", key=key)["account"]["id"] == scout.id


def test_a_program_runs_only_with_an_agents_key(compass, world):
    scout = world.agent("scout")
    world.admin.post(scout.home_channel_id, "Who are you?")
    program = ["sh", "-c", 'echo "$COMPASS_KEY"']
    assert "--as AGENT" in error_line(run_compass("run", "--", *program, env=compass.env))

    child = compass.spawn("run", "--as", "scout", "--", *program)

    key = child.stdout.readline().strip()
    assert compass.json("whoami", key=key)["account"]["id"] == scout.id
