"""Remembers, for posts, the channels that were found by their own names.

The server checks that such a channel still has that name. A path or a look-alike could come to
mean another channel unnoticed, so those are looked up each time.
"""

import time

from compass.v1 import comms_pb2
from compass_client._settings import Credentials

# Until then a post goes on to the same channel, though a namesake may have made the name ambiguous.
_MEMORY_SECONDS = 10


class ChannelIds:
    def __init__(self) -> None:
        self._ids: dict[tuple[Credentials, str], str] = {}
        self._good_until = 0.0

    def get(self, credentials: Credentials, name: str) -> str | None:
        if (now := time.monotonic()) > self._good_until:
            self._ids, self._good_until = {}, now + _MEMORY_SECONDS
        return self._ids.get((credentials, name))

    def keep(self, credentials: Credentials, name: str, channel: comms_pb2.Channel) -> None:
        if channel.name == name and "/" not in name:
            self._ids[credentials, name] = channel.id

    def forget(self, credentials: Credentials, name: str) -> None:
        self._ids.pop((credentials, name), None)
