"""Redis Streams through redis-py: every write synced, and a consumer group for each agent."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import redis.asyncio as redis

from bench.load import BATCH_MESSAGES, Tally
from bench.stage import Stage
from bench.systems.processes import keep_running, start_program
from compass_cli.stack.binaries import find_program
from compass_cli.stack.ports import HOST, free_port

NAME = "Redis Streams"
_STREAM = "team"


@dataclass
class RedisStreams:
    tally: Tally
    poster: redis.Redis
    _posting: list[tuple[str, asyncio.Future[None]]] = field(default_factory=list)
    _has_posts: asyncio.Event = field(default_factory=asyncio.Event)

    async def send(self, text: str, sender: int) -> None:
        accepted = asyncio.get_running_loop().create_future()
        self._posting.append((text, accepted))
        self._has_posts.set()
        await accepted

    async def post(self) -> None:
        """All senders share one connection, as in the other systems, by pipelining."""
        while await self._has_posts.wait():
            self._has_posts.clear()
            posting, self._posting = self._posting, []
            pipeline = self.poster.pipeline(transaction=False)
            for text, _ in posting:
                pipeline.xadd(_STREAM, {"text": text})
            await pipeline.execute()
            for _, accepted in posting:
                accepted.set_result(None)

    async def settle(self) -> None:
        while any(group["pending"] for group in await self.poster.xinfo_groups(_STREAM)):
            await asyncio.sleep(0.005)

    async def read(self, client: redis.Redis, groups: Sequence[str]) -> None:
        """One round trip acks the last batches and asks for the next."""
        unacked: list[tuple[str, list[bytes]]] = []
        while True:
            pipeline = client.pipeline(transaction=False)
            for group, ids in unacked:
                pipeline.xack(_STREAM, group, *ids)
            for number, group in enumerate(groups):
                # Only the first waits. It reads first, so it is never ahead of the others.
                block = None if number else 0
                pipeline.xreadgroup(group, "reader", {_STREAM: ">"}, BATCH_MESSAGES, block)
            answers = (await pipeline.execute())[len(unacked) :]
            unacked = []
            for group, answer in zip(groups, answers, strict=True):
                for _, entries in answer:
                    self.tally.received([fields[b"text"] for _, fields in entries], [group])
                    unacked.append((group, [entry_id for entry_id, _ in entries]))


@asynccontextmanager
async def redis_streams_system(
    stage: Stage, agents: int, connections: int
) -> AsyncIterator[RedisStreams]:
    async with AsyncExitStack() as stack:
        port, password = free_port(), secrets.token_hex(24)
        options = f"--bind {HOST} --port {port} --requirepass {password}".split()
        options += ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        argv = [find_program("redis-server"), *options, "--dir", str(stage.new_folder())]
        start_program(stack, stage, argv, {"LC_ALL": "C"}, port)
        url = f"redis://:{password}@{HOST}:{port}"
        poster, *clients = [
            await stack.enter_async_context(redis.from_url(url, protocol=2, socket_timeout=None))
            for _ in range(1 + connections)
        ]
        version = (await poster.info("server"))["redis_version"]
        stage.peers[NAME] = f"Redis {version}, appendfsync always"
        groups = [f"agent-{agent}" for agent in range(agents)]
        system = RedisStreams(Tally(groups), poster)
        for group in groups:
            await poster.xgroup_create(_STREAM, group, mkstream=True)
        keep_running(stack, system.post())
        for number, client in enumerate(clients):
            await client.ping()
            keep_running(stack, system.read(client, groups[number::connections]))
        yield system
