"""`compass cancel` and `stop`."""

import click

from compass_cli.common.names import agent_argument, handle
from compass_cli.common.output import counted, hint, say
from compass_cli.common.session import with_client
from compass_client import Client


@click.command()
@agent_argument
@click.option("--drop", is_flag=True, help="Discard the turn's messages.")
@with_client
async def cancel(client: Client, name: str, drop: bool) -> None:
    """End an agent's running turn at once, and park its messages. It goes on to its next mail."""
    done = await client.cancel_turn(name, drop=drop)
    if not done.found_turn:
        say(f"@{name} had no turn on record. If one has just started, it is cancelled.")
        hint(f"`compass parked list {name}` shows whether that parked anything.")
        return
    fate = "discarded" if drop else "parked"
    say(f"Cancelled the turn of @{name}, and {fate} {counted(done.messages, 'message')}.")
    if done.messages and not drop:
        hint(f"Its owner can run `compass parked retry {name} --all`, or `discard`.")


@click.command()
@click.argument("name", metavar="[AGENT]", required=False, callback=handle)
@click.option("--all", "everyone", is_flag=True, help="All yours or, for an admin, everybody's.")
@click.option("--subtree", is_flag=True, hidden=True, expose_value=False)
@with_client
async def stop(client: Client, name: str | None, everyone: bool) -> None:
    """Cancel the turns of an agent and all under it, and pause them. Their mail stays owed."""
    if everyone == (name is not None):
        raise click.UsageError("Give either AGENT, for its subtree, or --all.")
    done = await (client.stop_agents(name) if name else client.stop_all())
    say(f"Stopped {counted(done.agents, 'agent')}, and cancelled {counted(done.turns, 'turn')}.")
    hint(f"`compass resume {f'{name} --subtree' if name else '--all'}` undoes it.")
