"""Compass through its SDK: a TREE channel whose agents all subscribe, read and ack."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from bench.load import Tally
from compass.v1.comms_pb2 import Channel
from compass_client import Client, Listener

_BRANCHING = 8


@dataclass
class Compass:
    tally: Tally
    poster: Client
    channel: Channel
    listeners: list[Listener]

    async def send(self, text: str) -> None:
        await self.poster.post(self.channel, text)

    async def settle(self) -> None:
        for listener in self.listeners:
            await listener.flush()

    async def read(self, listener: Listener) -> None:
        async for batch in listener:
            for delivery in batch.deliveries:
                self.tally.received(delivery.text, len(batch.agents))
            listener.ack(batch)


@asynccontextmanager
async def compass_system(
    env: Mapping[str, str], agents: int, connections: int
) -> AsyncIterator[Compass]:
    """Each agent has a stream of its own, on one of the connections."""
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(Client(env["COMPASS_URL"], env["COMPASS_KEY"]))
        clients = [
            await stack.enter_async_context(Client(env["COMPASS_URL"], env["COMPASS_KEY"]))
            for _ in range(connections)
        ]
        name = f"team-{secrets.token_hex(4)}"
        handles = [f"{name}-{number}" for number in range(agents)]
        listeners = []
        for number, handle in enumerate(handles):
            parent = handles[(number - 1) // _BRANCHING] if number else ""
            await admin.create_agent(handle, parent=parent)
            key = (await admin.create_key(handle)).secret
            client = clients[number % connections].with_key(key)
            listeners.append(await stack.enter_async_context(Listener(client)))
            await listeners[-1].add()
        channel = await admin.create_channel(name, anchor=handles[0], tree=True)
        await admin.update_members(channel, subscribe=handles)
        system = Compass(Tally(agents), admin, channel, listeners)
        for listener in listeners:
            stack.callback(asyncio.create_task(system.read(listener)).cancel)
        yield system
