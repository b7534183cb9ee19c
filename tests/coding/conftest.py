import json
import os
import shutil

import pytest

from compass_cli.coding import connection
from tests.cli.conftest import Compass
from tests.coding.stand_in import StandIn
from tests.support.waiting import wait_until

_INHERITED = "LD_LIBRARY_PATH", "PYTHONDONTWRITEBYTECODE"


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "a user's home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = tmp_path / "my project"
    project.mkdir()
    monkeypatch.chdir(project)
    return project


@pytest.fixture
def compass(world, home, project):
    return Compass(world, home / "data")


@pytest.fixture
def coder(world):
    return world.agent("coder")


@pytest.fixture
def send(world, coder):
    """Posts to the coder's home channel, and returns once the post is owed."""

    def send(text):
        message = world.admin.post(coder.home_channel_id, text)
        wait_until(lambda: message.id in owed(coder))
        return message

    return send


def owed(agent):
    return [each.message.id for each in agent.PeekInbox().deliveries]


@pytest.fixture
def saved(home):
    """Reads the one saved connection, after changing the fields given."""

    def saved(**changes):
        (file,) = home.glob("data/compass/connections/*/connection.json")
        file.write_text(json.dumps(json.loads(file.read_text()) | changes))
        return connection.load(str(file.parent))

    return saved


@pytest.fixture
def harness(home, project):
    """Starts sessions that have no COMPASS_ variable, and no real coding agent on their PATH."""
    env = {"HOME": str(home), "PATH": str(home / "bin")}
    env |= {name: os.environ[name] for name in _INHERITED if name in os.environ}
    sessions = []

    def start(name="claude-code"):
        sessions.append(StandIn(name, project, env))
        return sessions[-1]

    yield start
    for session in sessions:
        session.close()
    # Which also sends away any waiter that was left in the background.
    shutil.rmtree(home / "data", ignore_errors=True)
