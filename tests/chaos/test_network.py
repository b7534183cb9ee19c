"""A partition delays a stream or ends it, and never damages it."""

import socket
from contextlib import closing

import pytest

from chaos.stage.network import Network
from compass_cli.stack.ports import HOST

pytestmark = pytest.mark.slow


@pytest.fixture
def route():
    """The network, and the two ends of a connection through it."""
    with closing(Network()) as network, socket.create_server((HOST, 0)) as server:
        port = network.open("route", server.getsockname()[1]).rpartition(":")[2]
        with socket.create_connection((HOST, port), 10) as service, server.accept()[0] as store:
            store.settimeout(10)
            yield network, service, store


def is_silent(end):
    try:
        end.recv(1, socket.MSG_PEEK)
    except TimeoutError:
        return True
    return False


@pytest.mark.parametrize("way", ["requests", "answers"])
@pytest.mark.parametrize(("reset", "arrives"), [(False, b"one two"), (True, b"")])
def test_held_bytes_come_whole_or_not_at_all(route, way, reset, arrives):
    network, service, store = route
    sender, receiver = (service, store) if way == "requests" else (store, service)
    network.hold("route", [way])
    sender.sendall(b"one ")
    receiver.sendall(b"back")
    assert sender.recv(4) == b"back", "the other way is open"
    sender.sendall(b"two")
    sender.close()
    receiver.settimeout(0.2)
    assert is_silent(receiver), "not even the close passes"

    network.heal("route", reset=reset)
    receiver.settimeout(10)
    with receiver.makefile("rb") as stream:
        assert stream.read() == arrives
