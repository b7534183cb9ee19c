"""NATS JetStream through nats-py: file storage, and a durable push consumer for each agent."""

import asyncio
import os
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

import click
import nats
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, StorageType

from bench.load import ACK_LINGER_SECONDS, BATCH_MESSAGES, Tally
from bench.stage import Stage
from bench.systems.processes import start_program
from compass_cli.stack.ports import HOST, free_port

NAME = "JetStream"
_SUBJECT = "team"


class _Agent:
    """With AckAll, one ack settles everything before it."""

    def __init__(self, system: "JetStream") -> None:
        self._system = system
        self._unacked = 0
        self._latest: Msg | None = None

    async def receive(self, message: Msg) -> None:
        self._system.tally.received(message.data)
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
    _lingering: list[_Agent] = field(default_factory=list)
    _acking: asyncio.Task[None] | None = None

    async def send(self, text: str, sender: int) -> None:
        await self.poster.publish(_SUBJECT, text.encode())

    async def settle(self) -> None:
        await self._ack_lingering(0)
        await asyncio.gather(*(connection.flush() for connection in self.connections))

    def ack_later(self, agent: _Agent) -> None:
        if not self._lingering:
            self._acking = asyncio.create_task(self._ack_lingering(ACK_LINGER_SECONDS))
        self._lingering.append(agent)

    async def _ack_lingering(self, after: float) -> None:
        await asyncio.sleep(after)
        agents, self._lingering = self._lingering, []
        for agent in agents:
            await agent.ack()


def find_server() -> str:
    # Debian puts it where only root's PATH looks.
    found = shutil.which("nats-server", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if found is None:
        raise click.ClickException("This workload needs nats-server: apt install nats-server")
    return found


@asynccontextmanager
async def jetstream_system(stage: Stage, agents: int, connections: int) -> AsyncIterator[JetStream]:
    async with AsyncExitStack() as stack:
        port, token = free_port(), secrets.token_hex(24)
        folder = stage.new_folder()
        # By default it drops a connection that is 64 MB behind, as a thousand agents on one can be.
        (config := folder / "nats.conf").write_text('max_pending: 1GB\nwrite_deadline: "60s"\n')
        options = f"--jetstream --addr {HOST} --port {port} --auth {token}".split()
        command = [find_server(), *options, "--store_dir", str(folder), "--config", str(config)]
        start_program(stack, stage, command, port=port)
        clients = []
        for _ in range(1 + connections):
            clients.append(await nats.connect(f"nats://{HOST}:{port}", token=token))
            stack.push_async_callback(clients[-1].close)
        poster, *readers = clients
        version = poster.connected_server_version
        stage.peers[NAME] = (
            f"nats-server {version.major}.{version.minor}.{version.patch}, file storage, "
            "written but not synced before it answers"
        )
        system = JetStream(Tally(agents), poster.jetstream(timeout=60), readers)
        await system.poster.add_stream(name=_SUBJECT, subjects=[_SUBJECT], storage=StorageType.FILE)
        for agent in range(agents):
            await (
                readers[agent % connections]
                .jetstream()
                .subscribe(
                    _SUBJECT,
                    stream=_SUBJECT,
                    durable=f"agent-{agent}",
                    cb=_Agent(system).receive,
                    manual_ack=True,
                    config=ConsumerConfig(ack_policy=AckPolicy.ALL),
                )
            )
        yield system
