"""Compass through its SDK: agents post to a TREE channel, whose other agents all subscribe."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from bench.load import MESSAGE_BYTES, Tally
from bench.systems import seed
from bench.systems.processes import keep_running
from compass.v1.comms_pb2 import Channel
from compass_cli.stack import LocalFleet
from compass_client import Client, Listener, Runner, Turn

RUNNER, LISTENER = "Compass, a handler each", "Compass, Listener"

_HANDLES_PER_REQUEST = 1_000


@dataclass(frozen=True)
class Team:
    """A workspace with one channel, and the keys of those who post to it and who read it."""

    url: str
    workspace: seed.Workspace
    channel: Channel
    posters: list[str] = field(repr=False)
    readers: dict[str, str] = field(repr=False)


async def new_team(
    fleet: LocalFleet, agents: int, posters: int = 1, *, queue: bool = False
) -> Team:
    workspace = seed.workspace_in(fleet)
    handles, keys = zip(*seed.add_tree(workspace, "agent", posters + agents).items(), strict=True)
    url = fleet.env["COMPASS_URL"]
    async with Client(url, workspace.admin_key) as admin:
        channel = await admin.create_channel("team", anchor=handles[0], tree=True, queue=queue)
        for start in range(posters, len(handles), _HANDLES_PER_REQUEST):
            subscribing = handles[start : start + _HANDLES_PER_REQUEST]
            await admin.update_members(channel, subscribe=subscribing)
    readers = dict(zip(handles[posters:], keys[posters:], strict=True))
    return Team(url, workspace, channel, list(keys[:posters]), readers)


@dataclass
class Compass:
    tally: Tally
    channel: Channel
    posters: Sequence[Client]
    streams: list[Listener | Runner] = field(default_factory=list)
    # Put at the end of each text, in place of as much padding.
    ending: str = ""

    async def send(self, text: str, sender: int) -> None:
        if self.ending:
            text = text[: MESSAGE_BYTES - len(self.ending)] + self.ending
        await self.posters[sender].post(self.channel, text)

    async def settle(self) -> None:
        await asyncio.sleep(0)  # The last handler to be counted has yet to end its turn.
        await asyncio.gather(*(stream._flushed() for stream in self.streams))

    async def read(self, listener: Listener) -> None:
        async for batch in listener:
            texts = [delivery.text for delivery in batch.deliveries]
            self.tally.received(texts, [agent.handle for agent in batch.agents])
            listener.ack(batch)

    async def take_turn(self, turn: Turn) -> None:
        self.tally.received([delivery.text for delivery in turn.deliveries], [turn.agent.handle])


@asynccontextmanager
async def compass_system(
    team: Team, streams: int = 1, connections: int = 1, *, turns: bool = False
) -> AsyncIterator[Compass]:
    """The readers are dealt over the streams, and the streams over the connections."""
    async with AsyncExitStack() as stack:
        poster, *clients = [
            await stack.enter_async_context(Client(team.url, team.posters[0]))
            for _ in range(1 + connections)
        ]
        keys = list(team.readers.values())
        system = Compass(
            Tally(team.readers), team.channel, list(map(poster.with_key, team.posters))
        )
        stack.push_async_callback(lambda: asyncio.gather(*(s.close() for s in system.streams)))
        attaching = []
        for number in range(streams):
            client, own_keys = clients[number % connections], keys[number::streams]
            if turns:
                system.streams.append(runner := Runner(client))
                attaching += [runner.add(system.take_turn, key) for key in own_keys]
            else:
                system.streams.append(listener := Listener(client))
                attaching += map(listener.add, own_keys)
                keep_running(stack, system.read(listener))
        await asyncio.gather(*attaching)
        yield system
