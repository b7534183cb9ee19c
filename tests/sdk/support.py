"""A handler that a test steps through, and a connection that a test can break."""

import asyncio
from contextlib import suppress

PATIENCE = 20


async def soon(awaitable):
    return await asyncio.wait_for(awaitable, PATIENCE)


def texts(deliveries):
    return [delivery.text for delivery in deliveries]


class Script:
    """A handler that stays in each turn until it is told to finish or to fail."""

    def __init__(self):
        self.cancelled = asyncio.Event()
        self._turns = asyncio.Queue()
        self._endings = asyncio.Queue()

    async def __call__(self, turn):
        self._turns.put_nowait(turn)
        try:
            error = await self._endings.get()
        except asyncio.CancelledError:
            self.cancelled.set()
            raise
        if error:
            raise error

    async def turn(self):
        return await soon(self._turns.get())

    async def handle(self):
        """The texts of the next turn, which then succeeds."""
        turn = await self.turn()
        self.finish()
        return texts(turn.deliveries)

    def finish(self):
        self._endings.put_nowait(None)

    def fail(self):
        self._endings.put_nowait(RuntimeError("the handler broke"))


class Link:
    """A loopback relay to an API node. What it loses in either direction collects in `lost`."""

    def __init__(self, target):
        self.losing_requests = self.losing_responses = False
        self.lost = bytearray()
        self.passed = bytearray()
        self._target = target.split(":")
        self._writers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()

    def cut(self):
        """Break every connection. New ones work."""
        for writer in self._writers:
            writer.transport.abort()
        self._writers.clear()
        self.losing_requests = self.losing_responses = False

    async def _relay(self, client_reader, client_writer):
        server_reader, server_writer = await asyncio.open_connection(*self._target)
        self._writers += [client_writer, server_writer]
        await asyncio.gather(
            self._pump(client_reader, server_writer, lambda: self.losing_requests),
            self._pump(server_reader, client_writer, lambda: self.losing_responses),
        )

    async def _pump(self, reader, writer, losing):
        with suppress(ConnectionError):
            while (data := await reader.read(65_536)) and not writer.is_closing():
                if losing():
                    self.lost += data
                else:
                    self.passed += data
                    writer.write(data)
        writer.close()
