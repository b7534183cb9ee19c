"""`compass attention`."""

from typing import Literal

import click

from compass_cli.common.names import Directory, agent_argument
from compass_cli.common.output import say
from compass_cli.common.session import with_client
from compass_client import Client


@click.command()
@agent_argument
@click.argument("to", type=click.Choice(["mentions", "all"], case_sensitive=False), required=False)
@with_client
async def attention(client: Client, name: str, to: Literal["mentions", "all"] | None) -> None:
    """Show or set which mail starts an agent's turns.

    With `mentions` that is only steers, requests, jobs and DMs. Other mail comes along with them.
    """
    if to:
        await client.set_attention(name, to)
    elif next((await Directory.load(client)).lineage(name)).agent.mentions_only:
        to = "mentions"
    if to == "mentions":
        say(f"Only steers, requests, jobs and DMs start a turn of @{name}.")
    else:
        say(f"All mail starts a turn of @{name}.")
