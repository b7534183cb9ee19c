"""NATS JetStream through nats-py, with file storage: a consumer for each agent, or a work queue."""

import asyncio
import os
import secrets
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

import click
import nats
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import ConnectionClosedError
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, RetentionPolicy, StorageType

from bench.load import ACK_LINGER_SECONDS, BATCH_MESSAGES, Tally
from bench.stage import Stage
from bench.systems.processes import keep_running, start_program
from compass_cli.stack.ports import HOST, free_port

NAME, ONE_CONSUMER = "JetStream", "JetStream, one consumer"
# The one recipient of every job.
POOL = "pool"
_SUBJECT = "team"
_FIRST_RELEASED = {(2, 9): 2022, (2, 10): 2023, (2, 11): 2025, (2, 12): 2025}


class _Consumer:
    """A consumer for some agents. With AckAll, one ack settles everything before it."""

    def __init__(self, system: "JetStream", agents: Sequence[int]) -> None:
        self._system = system
        self._agents = agents
        self._unacked = 0
        self._latest: Msg | None = None

    async def receive(self, message: Msg) -> None:
        self._system.tally.received([message.data], self._agents)
        self._latest = message
        self._unacked += 1
        if 2 * self._unacked >= BATCH_MESSAGES:
            await self.ack()
        elif self._unacked == 1:
            self._system.ack_later(self)

    async def ack(self) -> None:
        if (latest := self._latest) is not None:
            self._latest, self._unacked = None, 0
            await latest.ack()


@dataclass
class JetStream:
    tally: Tally
    poster: JetStreamContext
    connections: list[Client]
    _lingering: list[_Consumer] = field(default_factory=list)
    _acking: asyncio.Task[None] | None = None

    async def send(self, text: str, sender: int) -> None:
        await self.poster.publish(_SUBJECT, text.encode())

    async def settle(self) -> None:
        await self._ack_lingering(0)
        await asyncio.gather(*(connection.flush() for connection in self.connections))

    def ack_later(self, consumer: _Consumer) -> None:
        if not self._lingering:
            self._acking = asyncio.create_task(self._ack_lingering(ACK_LINGER_SECONDS))
        self._lingering.append(consumer)

    async def _ack_lingering(self, after: float) -> None:
        await asyncio.sleep(after)
        consumers, self._lingering = self._lingering, []
        for consumer in consumers:
            await consumer.ack()


def find_server() -> str:
    # Debian puts it where only root's PATH looks.
    found = shutil.which("nats-server", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if found is None:
        raise click.ClickException("This workload needs nats-server: apt install nats-server")
    return found


async def _serve(stack: AsyncExitStack, stage: Stage, connections: int) -> list[Client]:
    port, token = free_port(), secrets.token_hex(24)
    folder = stage.new_folder()
    # By default it drops a connection that is 64 MB behind, as a thousand agents on one can be.
    (config := folder / "nats.conf").write_text('max_pending: 1GB\nwrite_deadline: "60s"\n')
    options = f"--jetstream --addr {HOST} --port {port} --auth {token}".split()
    command = [find_server(), *options, "--store_dir", str(folder), "--config", str(config)]
    start_program(stack, stage, command, port=port)
    clients = []
    for _ in range(connections):
        clients.append(await nats.connect(f"nats://{HOST}:{port}", token=token))
        stack.push_async_callback(clients[-1].close)
    version = clients[0].connected_server_version
    year = _FIRST_RELEASED.get((version.major, version.minor))
    stage.peers[NAME] = (
        f"nats-server {version.major}.{version.minor}.{version.patch}, "
        + (f"a series from {year}" if year else "of unknown age")
        + ", file storage, written but not synced before it answers"
    )
    return clients


@asynccontextmanager
async def jetstream_system(
    stage: Stage, agents: int, connections: int, consumers: int
) -> AsyncIterator[JetStream]:
    """The agents are dealt over the consumers, and the consumers over the connections."""
    async with AsyncExitStack() as stack:
        poster, *readers = await _serve(stack, stage, 1 + connections)
        system = JetStream(Tally(range(agents)), poster.jetstream(timeout=60), readers)
        await system.poster.add_stream(name=_SUBJECT, subjects=[_SUBJECT], storage=StorageType.FILE)
        for number in range(consumers):
            await (
                readers[number % connections]
                .jetstream()
                .subscribe(
                    _SUBJECT,
                    stream=_SUBJECT,
                    durable=f"consumer-{number}",
                    cb=_Consumer(system, list(range(number, agents, consumers))).receive,
                    manual_ack=True,
                    config=ConsumerConfig(ack_policy=AckPolicy.ALL),
                )
            )
        yield system


@asynccontextmanager
async def work_queue(stage: Stage, workers: int, gate: asyncio.Event) -> AsyncIterator[JetStream]:
    """The workers share a connection and a pull consumer. Each fetches a job, and acks it."""

    async def work() -> None:
        jobs = await reader.jetstream().pull_subscribe(_SUBJECT, POOL, stream=_SUBJECT)
        # A fetch may swallow its cancellation.
        while not reader.is_closed:
            with suppress(TimeoutError, ConnectionClosedError):
                for job in await jobs.fetch(1, timeout=60):
                    await gate.wait()
                    system.tally.received([job.data], [POOL])
                    await job.ack()

    async with AsyncExitStack() as stack:
        poster, reader = await _serve(stack, stage, 2)
        system = JetStream(Tally([POOL]), poster.jetstream(timeout=60), [reader])
        await system.poster.add_stream(
            name=_SUBJECT,
            subjects=[_SUBJECT],
            storage=StorageType.FILE,
            retention=RetentionPolicy.WORK_QUEUE,
        )
        await system.poster.add_consumer(
            _SUBJECT, durable_name=POOL, filter_subject=_SUBJECT, ack_wait=300
        )
        for _ in range(workers):
            keep_running(stack, work())
        yield system
