"""Loopback ports for child processes."""

import os
import socket

from compass_core.errors import StartupError

HOST = "127.0.0.1"


def free_port() -> int:
    """A port that a server may bind, and that the kernel gives to nobody else for a minute."""
    with (
        socket.create_server((HOST, 0)) as server,
        socket.create_connection(server.getsockname()),
    ):
        # Closing this end first leaves the port in TIME_WAIT, which is what reserves it.
        server.accept()[0].close()
        port: int = server.getsockname()[1]
        return port


def claim_port(port: int, option: str) -> int:
    """The port that a person asked for with `option`, or any free one for 0."""
    if port == 0:
        return free_port()
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise StartupError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            f"Choose another with {option}; 0 takes any free one."
        ) from None
    return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0
