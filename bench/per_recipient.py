"""The usual design, on servers of its own: store the post, then queue a task per recipient.

It checks no keys or access, and its agents read Redis directly with no API in between.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg
import redis.asyncio as redis
from celery import Celery
from redis.asyncio.client import PubSub

from bench import per_recipient_worker
from bench.load import Tally
from compass_cli.stack.child import Child, start_together, stop_together
from compass_cli.stack.postgres import Postgres, new_passwords
from compass_cli.stack.reaper import Reaper
from compass_cli.stack.redis import Redis

_TABLES = """
    CREATE TABLE messages (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, body text NOT NULL);
    CREATE TABLE deliveries (agent integer, message_id bigint, PRIMARY KEY (agent, message_id));
"""
_ACK = """
    DELETE FROM deliveries
    WHERE (agent, message_id) IN (SELECT * FROM unnest(%s::integer[], %s::bigint[]))
"""


class _Worker(Child):
    def is_ready(self) -> bool:
        return True  # Tasks wait in the queue, and the warm-up waits for them.


@dataclass
class PerRecipient:
    tally: Tally
    app: Celery
    database: psycopg.AsyncConnection[Any]
    unacked: list[tuple[int, int]] = field(default_factory=list)

    async def send(self, text: str) -> None:
        stored = await self.database.execute(
            "INSERT INTO messages (body) VALUES (%s) RETURNING id", (text,)
        )
        ((message_id,),) = await stored.fetchall()
        await asyncio.to_thread(self._enqueue, message_id, text)

    def _enqueue(self, message_id: int, text: str) -> None:
        with self.app.producer_or_acquire() as producer:
            for agent in range(self.tally.recipients):
                arguments = message_id, agent, text
                self.app.send_task(
                    per_recipient_worker.TASK, arguments, producer=producer, argsrepr=""
                )

    async def settle(self) -> None:
        """Acks wait until now, so they cost this design nothing while it is being timed."""
        acks, self.unacked = self.unacked, []
        await self.database.execute(_ACK, [list(column) for column in zip(*acks, strict=True)])

    async def read(self, subscription: PubSub) -> None:
        async for message in subscription.listen():
            if message["type"] == "message":
                message_id, _, text = message["data"].decode().partition(" ")
                self.unacked.append((int(message["channel"]), int(message_id)))
                self.tally.received(text)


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

        env = {**os.environ, "DATABASE_URL": url, "REDIS_URL": broker.url}
        argv = [sys.executable, "-m", per_recipient_worker.__name__]
        worker = _Worker("worker", argv, env, folder, reaper)
        stack.callback(worker.kill)
        worker.launch()

        system = PerRecipient(Tally(agents), per_recipient_worker.make_app(broker.url), database)
        for first in range(connections):
            client = redis.Redis.from_url(broker.url, socket_timeout=None)
            stack.push_async_callback(client.aclose)
            subscription = await stack.enter_async_context(client.pubsub())
            for agent in range(first, agents, connections):
                await subscription.subscribe(str(agent))
                await subscription.get_message(timeout=None)
            stack.callback(asyncio.create_task(system.read(subscription)).cancel)
        yield system
