"""Sends commands on connections that are kept out of redis-py's pool, for the path of a post.

The pool's checks and bookkeeping take longer than Redis takes to answer. Instead, an open
connection that proves lost or demoted is replaced once. So a command must be safe to run twice.
"""

from collections import deque
from contextlib import suppress
from typing import Any

import redis
import redis.asyncio

Command = tuple[Any, ...]

_STALE = redis.ConnectionError, redis.ReadOnlyError


class Lines:
    """For any number of threads."""

    def __init__(self, client: redis.Redis) -> None:
        self._pool = client.connection_pool
        self._idle: deque[Any] = deque()

    def send(self, *commands: Command) -> list[Any]:
        """In one round trip. Returns their answers."""
        try:
            line = self._idle.pop()
        except IndexError:
            line = self._pool.make_connection()
        try:
            if line.is_connected:
                with suppress(*_STALE):
                    return _exchange(line, commands)
            # Left to connect by itself, it would not ask the Sentinels where the primary is now.
            line.connect()
            return _exchange(line, commands)
        finally:
            self._idle.append(line)

    def close(self) -> None:
        for line in list(self._idle):
            line.disconnect()


def _exchange(line: Any, commands: tuple[Command, ...]) -> list[Any]:
    try:
        line.send_packed_command(line.pack_commands(commands))
        return [line.read_response() for _ in commands]
    except BaseException:
        line.disconnect()  # Or the next caller would read the answers that are left.
        raise


class AsyncLine:
    """For one command at a time."""

    def __init__(self, client: redis.asyncio.Redis) -> None:
        self._line = client.connection_pool.make_connection()  # type: ignore[no-untyped-call]

    async def send(self, *command: object) -> Any:
        if self._line.is_connected:
            with suppress(*_STALE):
                return await self._exchange(command)
        await self._line.connect()
        return await self._exchange(command)

    async def close(self) -> None:
        await self._line.disconnect(nowait=True)

    async def _exchange(self, command: Command) -> Any:
        try:
            await self._line.send_command(*command)
            return await self._line.read_response()
        except BaseException:
            await self.close()
            raise
