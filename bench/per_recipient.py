"""The usual design, on servers of its own: store the post, then queue a task per recipient."""

import asyncio
import os
import sys
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import psycopg

from bench import per_recipient_edge as edge
from bench import per_recipient_worker as worker
from bench.load import Tally
from compass_cli.stack.child import Child, start_together, stop_together
from compass_cli.stack.ports import HOST, free_port
from compass_cli.stack.postgres import Postgres, new_passwords
from compass_cli.stack.reaper import Reaper
from compass_cli.stack.redis import Redis

_TABLES = """
    CREATE TABLE messages (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, body text NOT NULL);
    CREATE TABLE deliveries (agent integer, message_id bigint, PRIMARY KEY (agent, message_id));
"""


class _Process(Child):
    def is_ready(self) -> bool:
        return True  # Calls and tasks wait for it, and the warm-up waits for them.


@dataclass
class PerRecipient:
    tally: Tally
    poster: grpc.aio.Channel
    database: psycopg.AsyncConnection[Any]

    async def send(self, text: str) -> None:
        post: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self.poster.unary_unary(edge.POST)
        await post(text.encode(), wait_for_ready=True)

    async def settle(self) -> None:
        """Its agents send no acks, so acking costs this design nothing while it is timed."""
        await self.database.execute("DELETE FROM deliveries")

    async def read(self, stream: AsyncIterable[bytes]) -> None:
        async for text in stream:
            self.tally.received(text.decode())


@asynccontextmanager
async def per_recipient_system(
    folder: Path, agents: int, connections: int
) -> AsyncIterator[PerRecipient]:
    folder.mkdir()
    async with AsyncExitStack() as stack:
        reaper = stack.enter_context(closing(Reaper()))
        broker = Redis(folder / "redis", folder, reaper)
        postgres = Postgres(folder / "postgres", new_passwords(), folder, reaper)
        stack.callback(stop_together, [broker, postgres])
        start_together([broker, postgres])
        url = postgres.ensure_database("per_recipient").owner
        database = await psycopg.AsyncConnection.connect(url, autocommit=True)
        stack.push_async_callback(database.close)
        await database.execute(_TABLES)

        address = f"{HOST}:{free_port()}"
        env = {**os.environ, "DATABASE_URL": url, "REDIS_URL": broker.url, "ADDRESS": address}
        for name in edge.__name__, worker.__name__:
            process = _Process(name, [sys.executable, "-m", name], env, folder, reaper)
            stack.callback(process.kill)
            process.launch()

        poster, *channels = [
            await stack.enter_async_context(grpc.aio.insecure_channel(address, edge.OPTIONS))
            for _ in range(1 + connections)
        ]
        system = PerRecipient(Tally(agents), poster, database)
        for agent in range(agents):
            listen: grpc.aio.UnaryStreamMultiCallable[bytes, bytes]
            listen = channels[agent % connections].unary_stream(edge.LISTEN)
            stream = listen(str(agent).encode(), wait_for_ready=True)
            await stream.initial_metadata()
            stack.callback(asyncio.create_task(system.read(stream)).cancel)
        yield system
