"""Remembers channels by name, for calls in which the server checks that the name still fits."""

import time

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

    def keep(self, credentials: Credentials, name: str, channel_id: str) -> None:
        self._ids[credentials, name] = channel_id

    def forget(self, credentials: Credentials, name: str) -> None:
        self._ids.pop((credentials, name), None)
