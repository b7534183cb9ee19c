"""Hands a call of `compass hook` to its connection's standby, if one is running.

This is all that the usual call loads. Even `socket` takes longer to import than the call does.
"""

import _socket
import os

SOCKET = "standby.socket"
READY = b"r"

_READY_SECONDS = 0.5
# A harness allows a hook ten.
_ANSWER_SECONDS = 8
_STANDARD_STREAMS = memoryview(bytearray(12)).cast("i")
_STANDARD_STREAMS[1], _STANDARD_STREAMS[2] = 1, 2


def hand_off(folder: str) -> bool:
    """False if the call is still this process's to answer. It changes the working directory."""
    standby = _socket.socket(_socket.AF_UNIX)
    is_taken = False
    try:
        # A socket's whole path may be too long to name.
        os.chdir(folder)
        standby.settimeout(_READY_SECONDS)
        standby.connect(SOCKET)
        if standby.recv(1) == READY:
            # With these it fares as this process would have, also if the harness has gone.
            standby.sendmsg([READY], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, _STANDARD_STREAMS)])
            is_taken = True
            standby.settimeout(_ANSWER_SECONDS)
            standby.recv(1)
    except OSError:
        pass
    standby.close()
    return is_taken
