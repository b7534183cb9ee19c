import shutil
import socket
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.clients.model import Model
from tests.clients.programs import Computer
from tests.delivery.helpers import routed

COMPASS = str(Path(sys.executable).with_name("compass"))


@pytest.fixture(scope="session", autouse=True)
def loopback_alone():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("These programs must reach no other host. Run `make test-clients`.", 1)


@pytest.fixture
def model():
    with closing(Model()) as model:
        yield model


@pytest.fixture
def computer(model):
    # Not under pytest's folder, whose path is too long for the programs' sockets.
    folder = Path(tempfile.mkdtemp(prefix="compass-"))
    yield (computer := Computer(folder, model))
    for window in computer.windows:
        print(window.screen)
    for log in computer.home.rglob("waiter.log"):
        print(log.read_text())
    computer.kill_all()
    shutil.rmtree(folder)


@pytest.fixture
def coder(world):
    return world.agent("coder")


@pytest.fixture
def as_admin(world):
    return {"COMPASS_URL": world.address, "COMPASS_KEY": world.admin.key}


@pytest.fixture
def send(world, coder):
    def send(text):
        message = world.admin.post(coder.home_channel_id, text)
        routed(world)
        return message

    return send
