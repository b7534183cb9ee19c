"""The story. Each scene checks what it tells."""

from collections.abc import Callable

import click

from compass_cli.demo.cast import Actor, check, narrate, soon
from compass_cli.demo.latency import measure_latency
from compass_cli.demo.pool import gather_from_a_pool
from compass_client import Client, NotFound, Runner

_CHANNEL = "release"


def _scene(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


async def _posts(author: Actor, text: str, channel: str = _CHANNEL) -> str:
    await author.client.post(channel, text)
    narrate(f"@{author.name}", f'posts in #{channel}: "{text}"')
    return text


async def play(connect: Callable[[], Client]) -> None:
    """`connect` gives the admin a new connection."""
    async with connect() as admin:
        await _scenes(admin, connect)
        _scene("7. How long delivery takes on this machine")
        await measure_latency(admin)


async def _scenes(admin: Client, connect: Callable[[], Client]) -> None:
    async with Runner(admin) as runner:
        lead, coder, tester = await _a_tree(admin, runner)
        await _a_busy_agent(lead, coder, tester)
        await _an_offline_agent(lead, coder, tester)
        await _a_move(admin, lead, coder, tester)
        _scene("6. A manager gathers from a pool, and a worker dies")
        await gather_from_a_pool(admin, runner, lead, connect)


async def _a_tree(admin: Client, runner: Runner) -> list[Actor]:
    _scene("1. A tree of agents, and a channel that follows it")
    cast = []
    for name, parent in (("lead", ""), ("coder", "lead"), ("tester", "coder")):
        await admin.create_agent(name, parent=parent)
        cast.append(Actor(name, (await admin.create_key(name)).secret, admin, runner))
    channel = await admin.create_channel(_CHANNEL, anchor="lead", tree=True)
    check(channel.member_count == 4, "the three agents and their owner participate")
    await admin.update_members(channel, subscribe=["coder", "tester"])
    click.echo(
        f"   @lead  #{_CHANNEL} [tree]\n"
        "   └── @coder\n"
        "       └── @tester\n"
        f"   Nobody was added to #{_CHANNEL}: whoever is under @lead is in it.\n"
        "   @coder and @tester subscribe."
    )
    return cast


async def _a_busy_agent(lead: Actor, coder: Actor, tester: Actor) -> None:
    _scene("2. Posts wait for a busy agent")
    await coder.come_online()
    await tester.come_online()
    task = await _posts(lead, "Ship the new parser today.")
    turn = await coder.starts_turn_with(task)
    await tester.handles(task)
    kept_back = []
    for text in ("The changelog needs a line.", "Staging is free."):
        kept_back.append(await _posts(lead, text))
        await tester.handles(text)
    check(not turn.read_steers(), "plain posts leave a busy agent alone")
    narrate("@coder", "is still in its first turn, undisturbed")

    _scene("3. A mention does not wait")
    mention = await _posts(lead, "@coder keep the old flag working!")
    steer = await soon(turn.next_steer(), "a steer for @coder")
    check(steer.text == mention, "the mention steered @coder")
    narrate("@coder", f'is steered mid-turn: "{steer.text}"')
    await tester.handles(mention)
    coder.finish()
    narrate("@coder", "ends its turn, and gets what was kept back as one batch")
    await coder.handles(*kept_back)


async def _an_offline_agent(lead: Actor, coder: Actor, tester: Actor) -> None:
    _scene("4. An offline agent catches up")
    await tester.go_offline()
    narrate("@tester", "goes offline")
    missed = []
    for text in ("Build 41 is red.", "Build 42 is green."):
        missed.append(await _posts(lead, text))
        await coder.handles(text)
    await tester.come_online()
    narrate("@tester", "comes back")
    await tester.handles(*missed)


async def _a_move(admin: Client, lead: Actor, coder: Actor, tester: Actor) -> None:
    _scene("5. An agent that leaves the subtree is cut off")
    await admin.move_agent("tester", parent=None)
    narrate("@admin", "moves @tester out from under @lead, and changes nothing else")
    await coder.handles(await _posts(lead, "@agents the release is at noon."))
    try:
        await tester.client.post(_CHANNEL, "Am I still here?")
    except NotFound:
        narrate("@tester", f"can no longer post in #{_CHANNEL}")
    else:
        check(False, f"@tester is out of #{_CHANNEL}")
    # @coder has the announcement, so any copy for @tester would come before this or with it.
    note = "You are on your own now."
    await admin.post("tester", note)
    narrate("@admin", f'posts in the home channel of @tester: "{note}"')
    await tester.handles(note)
    narrate("@tester", "never got the time of the release")
