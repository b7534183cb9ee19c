"""The bare parts that a delivery cannot do without: a gRPC call, a Celery hop and a commit."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, cast

import grpc
import psycopg
import redis.asyncio as redis
from celery import Celery

from bench.load import Tally
from bench.stage import Stage
from bench.systems import floor_echo, floor_worker
from bench.systems.per_recipient_edge import OPTIONS
from bench.systems.per_recipient_worker import TASK, make_app
from bench.systems.processes import keep_running, start_module, start_stores
from compass.v1.delivery_pb2 import ListenResponse
from compass_cli.stack.ports import HOST, free_port

BARE_STREAMS = "Bare gRPC streams"
BARE_HANDLERS = "Bare gRPC streams, a frame and a task each"
_ALONE = (0,)


@dataclass
class _Part:
    tally: Tally = field(default_factory=lambda: Tally(_ALONE), kw_only=True)

    async def settle(self) -> None:
        """There is nothing to ack."""


@dataclass
class Echo(_Part):
    call: "grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]"

    async def send(self, text: str, sender: int) -> None:
        self.tally.received([await self.call(text.encode())], _ALONE)


@dataclass
class Broadcast(_Part):
    """One write on each stream, with no store, no queue and no ack."""

    call: "grpc.aio.UnaryUnaryMultiCallable[bytes, bytes]"

    async def send(self, text: str, sender: int) -> None:
        await self.call(text.encode())

    async def read(self, stream: AsyncIterable[bytes], number: int) -> None:
        async for text in stream:
            self.tally.received([text], [number])


@dataclass
class HandledBroadcast(Broadcast):
    """With the least that a handler adds: a frame to decode, and a task to run in."""

    _running: set[asyncio.Task[None]] = field(default_factory=set)

    async def send(self, text: str, sender: int) -> None:
        frame = ListenResponse(frame=1)
        frame.envelopes.add().message.blocks.add(text=text)
        frame.batches.add(slots=[1], delivers=[0])
        await self.call(frame.SerializeToString())

    async def read(self, stream: AsyncIterable[bytes], number: int) -> None:
        async for data in stream:
            frame = ListenResponse.FromString(data)
            for batch in frame.batches:
                texts = [frame.envelopes[at].message.blocks[0].text for at in batch.delivers]
                self._running.add(task := asyncio.create_task(self._handle(texts, number)))
                task.add_done_callback(self._running.discard)

    async def _handle(self, texts: list[str], number: int) -> None:
        self.tally.received(texts, [number])


@dataclass
class Commit(_Part):
    database: psycopg.Connection[Any]

    async def send(self, text: str, sender: int) -> None:
        self.database.execute("INSERT INTO messages VALUES (%s)", [text], prepare=True)
        self.tally.received([text], _ALONE)


@dataclass
class Hop(_Part):
    """From queuing a task to its start. The way back is not counted."""

    app: Celery

    async def send(self, text: str, sender: int) -> None:
        self.app.send_task(TASK, [text], argsrepr="")

    async def read(self, client: redis.Redis) -> None:
        while answer := await client.blpop([floor_worker.STARTS]):
            at, _, text = cast(bytes, answer[1]).partition(b" ")
            self.tally.received([text], _ALONE, at=float(at))


@asynccontextmanager
async def echo_system(stage: Stage) -> AsyncIterator[Echo]:
    async with AsyncExitStack() as stack:
        port = free_port()
        start_module(stack, stage, floor_echo.__name__, {"ADDRESS": f"{HOST}:{port}"}, port)
        async with grpc.aio.insecure_channel(f"{HOST}:{port}", OPTIONS) as channel:
            yield Echo(channel.unary_unary(floor_echo.ECHO))


@asynccontextmanager
async def broadcast_system(
    stage: Stage, streams: int, kind: type[Broadcast] = Broadcast
) -> AsyncIterator[Broadcast]:
    """Each stream has a connection of its own."""
    async with AsyncExitStack() as stack:
        port = free_port()
        start_module(stack, stage, floor_echo.__name__, {"ADDRESS": f"{HOST}:{port}"}, port)
        poster, *channels = [
            await stack.enter_async_context(grpc.aio.insecure_channel(f"{HOST}:{port}", OPTIONS))
            for _ in range(1 + streams)
        ]
        system = kind(poster.unary_unary(floor_echo.BROADCAST), tally=Tally(range(streams)))
        for number, channel in enumerate(channels):
            listen: grpc.aio.UnaryStreamMultiCallable[bytes, bytes]
            listen = channel.unary_stream(floor_echo.LISTEN)
            stream = listen(b"")
            await stream.initial_metadata()
            keep_running(stack, system.read(stream, number))
        yield system


@asynccontextmanager
async def hop_and_commit(stage: Stage) -> AsyncIterator[tuple[Hop, Commit]]:
    async with AsyncExitStack() as stack:
        stores = start_stores(stack, stage)
        start_module(stack, stage, floor_worker.__name__, stores)
        database = stack.enter_context(psycopg.connect(stores["DATABASE_URL"], autocommit=True))
        database.execute("CREATE TABLE messages (body text NOT NULL)")
        hop = Hop(stack.enter_context(make_app(stores["REDIS_URL"])))
        client = redis.from_url(stores["REDIS_URL"], socket_timeout=None)
        keep_running(stack, hop.read(await stack.enter_async_context(client)))
        yield hop, Commit(database)
