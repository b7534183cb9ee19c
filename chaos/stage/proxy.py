"""A TCP balancer on loopback. It can also hold traffic, lose answers and drop connections."""

import asyncio
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from compass_cli.stack.ports import HOST

_CHUNK_BYTES = 256 * 1024

Way = Literal["requests", "answers"]


@dataclass(eq=False)
class Link:
    client: asyncio.StreamWriter
    node: asyncio.StreamWriter
    # Requests still get through, so the client cannot know what became of them.
    loses_answers: bool = False

    def cut(self) -> None:
        self.client.transport.abort()
        self.node.transport.abort()


class Proxy:
    def __init__(self, node_ports: Iterable[int]) -> None:
        self.links: list[Link] = []
        self.refusing = False
        self._node_ports = deque(node_ports)
        self._passing: dict[Way, asyncio.Event] = {
            "requests": asyncio.Event(),
            "answers": asyncio.Event(),
        }
        self.release()

    async def __aenter__(self) -> str:
        """Returns the address for clients."""
        self._server = await asyncio.start_server(self._serve, HOST, 0)
        return f"{HOST}:{self._server.sockets[0].getsockname()[1]}"

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.cut_all()
        self.release()
        while self.links:
            await asyncio.sleep(0.01)

    def cut_all(self) -> None:
        for link in self.links:
            link.cut()

    def hold(self, way: Way) -> None:
        """Nothing passes that way, not even a close. As in TCP, no byte is ever skipped."""
        self._passing[way].clear()

    def release(self) -> None:
        for passing in self._passing.values():
            passing.set()

    async def _serve(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        connection = await self._next_node()
        if connection is None:
            client.transport.abort()
            return
        answers, node = connection
        link = Link(client, node)
        self.links.append(link)
        if self.refusing:
            link.cut()
        try:
            await asyncio.gather(
                _copy(link, requests, node, self._passing["requests"]),
                _copy(link, answers, client, self._passing["answers"]),
            )
        finally:
            self.links.remove(link)

    async def _next_node(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter] | None:
        self._node_ports.rotate()
        for port in list(self._node_ports):
            with suppress(OSError):
                return await asyncio.open_connection(HOST, port)
        return None


async def _copy(
    link: Link, source: asyncio.StreamReader, sink: asyncio.StreamWriter, passing: asyncio.Event
) -> None:
    with suppress(OSError):
        while chunk := await source.read(_CHUNK_BYTES):
            await passing.wait()
            if sink.is_closing():
                break
            if not (link.loses_answers and sink is link.client):
                sink.write(chunk)
                await sink.drain()
    await passing.wait()
    link.cut()
