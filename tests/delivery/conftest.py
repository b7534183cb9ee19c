from types import SimpleNamespace

import pytest

from tests.delivery.helpers import make_team
from tests.support.listener import Listener


@pytest.fixture
def listen():
    """Opens streams, attached as the agents given, and closes them after the test."""
    opened = []

    def open_stream(*agents, world=None, address=None, confirm=True, metadata=(), **attach):
        opened.append(Listener(world or agents[0].world, address, confirm, metadata))
        return opened[-1].attach(*agents, **attach) if agents else opened[-1]

    yield open_stream
    for listener in opened:
        listener.close()


@pytest.fixture
def team(world) -> SimpleNamespace:
    return make_team(world)
