"""The usual design, on servers of its own: store the post, then queue a task per recipient."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import celery
import grpc
import psycopg

from bench.load import ACK_LINGER_SECONDS, Tally
from bench.stage import Stage
from bench.systems import per_recipient_edge as edge
from bench.systems import per_recipient_worker as worker
from bench.systems.processes import keep_running, start_module, start_stores
from compass_cli.stack.ports import HOST, free_port

NAME = "A task per recipient"

_TABLES = """
    CREATE TABLE messages (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, body text NOT NULL);
    CREATE TABLE deliveries (agent integer, message_id bigint, PRIMARY KEY (agent, message_id));
"""

Call = grpc.aio.StreamStreamCall[bytes, bytes]


@dataclass
class PerRecipient:
    tally: Tally
    post: "grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]"
    database: psycopg.AsyncConnection[Any]

    async def send(self, text: str, sender: int) -> None:
        await self.post(text.encode())

    async def settle(self) -> None:
        while (await self.database.execute("SELECT FROM deliveries LIMIT 1")).rowcount:
            await asyncio.sleep(0.01)

    async def read(self, agent: int, call: Call, unacked: asyncio.Queue[bytes]) -> None:
        async for push in call:
            message_id, _, text = push.partition(b" ")
            self.tally.received([text], [agent])
            unacked.put_nowait(message_id)

    async def ack(self, call: Call, unacked: asyncio.Queue[bytes]) -> None:
        while True:
            message_ids = [await unacked.get()]
            await asyncio.sleep(ACK_LINGER_SECONDS)
            message_ids += [unacked.get_nowait() for _ in range(unacked.qsize())]
            await call.write(b" ".join(message_ids))


@asynccontextmanager
async def per_recipient_system(stage: Stage, agents: int) -> AsyncIterator[PerRecipient]:
    """Each agent has a gRPC stream on a connection of its own."""
    async with AsyncExitStack() as stack:
        stores = start_stores(stack, stage)
        database = await psycopg.AsyncConnection.connect(stores["DATABASE_URL"], autocommit=True)
        stack.push_async_callback(database.close)
        await database.execute(_TABLES)
        stage.peers[NAME] = f"Celery {celery.__version__}, a synced row for each recipient"

        port = free_port()
        address = f"{HOST}:{port}"
        start_module(stack, stage, worker.__name__, stores)
        start_module(stack, stage, edge.__name__, {**stores, "ADDRESS": address}, port)
        poster, *channels = [
            await stack.enter_async_context(grpc.aio.insecure_channel(address, edge.OPTIONS))
            for _ in range(1 + agents)
        ]
        system = PerRecipient(Tally(range(agents)), poster.unary_unary(edge.POST), database)
        for agent, channel in enumerate(channels):
            call: Call = channel.stream_stream(edge.LISTEN)()
            await call.write(str(agent).encode())
            await call.initial_metadata()
            unacked: asyncio.Queue[bytes] = asyncio.Queue()
            keep_running(stack, system.read(agent, call, unacked))
            keep_running(stack, system.ack(call, unacked))
        yield system
