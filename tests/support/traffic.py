"""SDK clients that keep a fleet busy, and a balancer to put before its nodes."""

import asyncio
import itertools
import logging
from collections import Counter
from contextlib import asynccontextmanager, suppress

from compass_client import Runner
from tests.support.waiting import eventually

_AGENTS = 3
_PATIENCE = 30


class Traffic:
    """Posts that agents handle in turns, and tasks, whose creation is not safe to repeat."""

    def __init__(self, admin):
        self.posted, self.tasks = [], []
        self.handled = {f"agent-{number}": [] for number in range(_AGENTS)}
        self.stopping = False
        self._admin = admin

    async def flows(self, posts=5):
        """Wait until posts that are yet to be made have reached every agent."""
        goal = len(self.posted) + posts
        await eventually(lambda: min(map(len, self.handled.values())) >= goal, _PATIENCE)

    async def join(self, runner):
        for handle, texts in self.handled.items():

            async def take_turn(turn, texts=texts):
                await asyncio.sleep(0.02)  # So that a fault finds turns open.
                texts += [delivery.text for delivery in turn.deliveries]

            await self._admin.create_agent(handle)
            await runner.add(take_turn, (await self._admin.create_key(agent=handle)).secret)
        self.channel = await self._admin.create_channel("load", members=self.handled)
        await self._admin.update_members(self.channel, subscribe=self.handled)

    async def post(self):
        for text in map(str, itertools.count()):
            if self.stopping:
                return
            await self._admin.post(self.channel, text)
            self.posted.append(text)
            await asyncio.sleep(0.03)

    async def create_tasks(self):
        while not self.stopping:
            self.tasks.append((await self._admin.create_task("work")).id)
            await asyncio.sleep(0.03)

    async def check(self):
        await self.flows(posts=0)
        assert self.handled == dict.fromkeys(self.handled, self.posted)
        assert Counter(task.id for task in await self._admin.list_tasks()) == Counter(self.tasks)


@asynccontextmanager
async def traffic(admin, caplog):
    """Fails on a failed call, a warning of the SDK, or a post not handled once and in order."""
    load = Traffic(admin)
    async with Runner(admin) as runner:
        await load.join(runner)
        async with asyncio.TaskGroup() as loops:
            loops.create_task(load.post())
            loops.create_task(load.create_tasks())
            await load.flows()
            yield load
            await load.flows()
            load.stopping = True
        await load.check()
    assert sdk_warnings(caplog) == []


def sdk_warnings(caplog):
    return [
        record.getMessage()
        for record in caplog.records
        if record.name.startswith("compass_client") and record.levelno >= logging.WARNING
    ]


@asynccontextmanager
async def balancer(ports):
    """Passes each connection to the first of these loopback ports that accepts it."""

    async def pump(reader, writer):
        with suppress(OSError):
            while (data := await reader.read(65_536)) and not writer.is_closing():
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        relays[asyncio.current_task()] = writer
        for port in ports:
            with suppress(OSError):
                node_reader, node_writer = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(pump(reader, node_writer), pump(node_reader, writer))
                break
        writer.close()

    relays = {}
    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        for writer in relays.values():
            writer.transport.abort()
        await asyncio.gather(*relays)
