"""Times posts from the call to the last agent's receipt."""

import statistics
import time

import click

from compass_cli.demo.cast import soon
from compass_client import Agent, Client, Listener

_AGENTS = 50
_POSTS = 40


async def measure_latency(admin: Client) -> None:
    await admin.create_agent("crew")
    channel = await admin.create_channel("all-hands", anchor="crew", tree=True)
    names = [f"worker-{number}" for number in range(_AGENTS)]
    for name in names:
        await admin.create_agent(name, parent="crew")
    await admin.update_members(channel, subscribe=names)
    milliseconds = []
    async with Listener(admin) as listener:
        agents = [await listener.add((await admin.create_key(name)).secret) for name in names]
        for number in range(_POSTS):
            started = time.perf_counter()
            message = await admin.post(channel, f"Ping {number}")
            await soon(_receipts(listener, message.id, set(agents)), "a post reaching everybody")
            milliseconds.append((time.perf_counter() - started) * 1_000)
            await soon(listener.flush(), "the acks committing")
    click.echo(
        f"   {_POSTS} posts, each committed to PostgreSQL and routed to {_AGENTS} agents.\n"
        "   Latency from the call to the last agent's receipt: "
        f"median {statistics.median(milliseconds):.1f} ms, slowest {max(milliseconds):.1f} ms."
    )


async def _receipts(listener: Listener, message_id: str, waiting: set[Agent]) -> None:
    while waiting:
        batch = await anext(listener)
        listener.ack(batch)
        if any(delivery.id == message_id for delivery in batch.deliveries):
            waiting.difference_update(batch.agents)
