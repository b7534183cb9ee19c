"""The gRPC edge of the usual design. It checks no keys or access, and carries bare text."""

import asyncio
import gc
import os
from collections.abc import AsyncIterator
from typing import Any

import grpc
import psycopg
import redis.asyncio as redis
import uvloop

from bench.load import GC_THRESHOLD
from bench.systems.per_recipient_worker import TASK, make_app

POST, LISTEN = "/edge/Post", "/edge/Listen"
# As in Compass, so that neither side pays for window probes.
OPTIONS = [("grpc.http2.bdp_probe", 0), ("grpc.use_local_subchannel_pool", 1)]

_ACK = """
    DELETE FROM deliveries
    WHERE (agent, message_id) IN (SELECT * FROM unnest(%s::integer[], %s::bigint[]))
"""

Context = grpc.aio.ServicerContext[bytes, bytes]


class Edge:
    def __init__(self, database: psycopg.AsyncConnection[Any], redis_url: str) -> None:
        self._database = database
        self._app = make_app(redis_url)
        self._mail: dict[bytes, asyncio.Queue[bytes]] = {}
        self._acks: asyncio.Queue[tuple[int, int]] = asyncio.Queue()

    async def post(self, text: bytes, _: Context) -> bytes:
        stored = await self._database.execute(
            "INSERT INTO messages (body) VALUES (%s) RETURNING id", (text.decode(),)
        )
        ((message_id,),) = await stored.fetchall()
        await asyncio.to_thread(self._enqueue, message_id, text.decode())
        return b""

    async def listen(self, frames: AsyncIterator[bytes], context: Context) -> None:
        """The first frame names the agent. The others are the ids that it acks."""
        agent = await anext(frames)
        mail = self._mail[agent] = asyncio.Queue()
        await context.send_initial_metadata(())

        async def write() -> None:
            while True:
                await context.write(await mail.get())

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(write())
            async for frame in frames:
                for message_id in frame.split():
                    self._acks.put_nowait((int(agent), int(message_id)))

    async def commit_acks(self) -> None:
        while True:
            acks = [await self._acks.get()]
            acks += [self._acks.get_nowait() for _ in range(self._acks.qsize())]
            await self._database.execute(_ACK, list(map(list, zip(*acks, strict=True))))

    def push(self, agent: bytes, text: bytes) -> None:
        self._mail[agent].put_nowait(text)

    def _enqueue(self, message_id: int, text: str) -> None:
        with self._app.producer_or_acquire() as producer:
            for agent in self._mail:
                arguments = message_id, int(agent), text
                self._app.send_task(TASK, arguments, producer=producer, argsrepr="")


async def serve() -> None:
    database = await psycopg.AsyncConnection.connect(os.environ["DATABASE_URL"], autocommit=True)
    edge = Edge(database, os.environ["REDIS_URL"])
    pushes = redis.Redis.from_url(os.environ["REDIS_URL"], socket_timeout=None).pubsub()
    await pushes.psubscribe("*")
    server = grpc.aio.server(options=OPTIONS)
    handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        "Post": grpc.unary_unary_rpc_method_handler(edge.post),
        "Listen": grpc.stream_stream_rpc_method_handler(edge.listen),
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("edge", handlers)])
    server.add_insecure_port(os.environ["ADDRESS"])
    await server.start()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(edge.commit_acks())
        async for push in pushes.listen():
            if push["type"] == "pmessage":
                edge.push(push["channel"], push["data"])


if __name__ == "__main__":
    gc.set_threshold(GC_THRESHOLD)
    uvloop.run(serve())
