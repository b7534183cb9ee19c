"""A process that has gRPC loaded, and answers a connection's hooks while its tools are in use.

It keeps nothing between calls, so whether it or the hook's own process answers makes no difference.
"""

import fcntl
import os
import socket
import sys
import threading
import time
from contextlib import suppress

from compass_cli.coding.events import Streams, answer
from compass_cli.coding.hand_off import READY, SOCKET

_IDLE_SECONDS = 5 * 60
_LOOK_SECONDS = 1


def stand_by(folder: str) -> None:
    os.chdir(folder)
    # Whoever can reach the socket can take the agent's mail.
    os.umask(0o077)
    with open("standby.lock", "wb") as lock, socket.socket(socket.AF_UNIX) as listener:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with suppress(FileNotFoundError):
            os.unlink(SOCKET)
        listener.bind(SOCKET)
        listener.listen()
        listener.settimeout(_LOOK_SECONDS)
        installed_at, called_at = os.stat(__file__).st_mtime, time.monotonic()
        # `connect --undo` removes the socket.
        while time.monotonic() < called_at + _IDLE_SECONDS and os.path.exists(SOCKET):
            try:
                hook, _ = listener.accept()
            except TimeoutError:
                continue
            if os.stat(__file__).st_mtime != installed_at:
                break  # Compass has been upgraded.
            called_at = time.monotonic()
            threading.Thread(target=_answer, args=(hook, folder)).start()


def _answer(hook: socket.socket, folder: str) -> None:
    with hook, suppress(OSError):
        hook.sendall(READY)
        if descriptors := socket.recv_fds(hook, 1, 3)[1]:
            stdin, stdout, stderr = descriptors
            with open(stdin, "rb") as read, open(stdout, "wb") as say, open(stderr, "w") as warn:
                answer(folder, streams=Streams(read, say, warn))


if __name__ == "__main__":
    stand_by(sys.argv[1])
