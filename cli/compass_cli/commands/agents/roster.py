"""`compass roster` and `compass note`."""

from typing import Literal

import click

from compass_cli.common.names import Directory, handle, presence_name
from compass_cli.common.output import as_dict, json_option, say, say_json, say_table
from compass_cli.common.session import acting_as, as_option, with_client
from compass_cli.common.typed_text import TakesText, required_text
from compass_client import Client


@click.command()
@click.argument("vantage", metavar="[AGENT]", required=False, callback=handle)
@click.option(
    "--scope",
    type=click.Choice(["neighborhood", "subtree", "owner"], case_sensitive=False),
    help="By default the neighborhood of AGENT, or without one all of your agents.",
)
@json_option
@with_client
async def roster(
    client: Client,
    vantage: str | None,
    scope: Literal["neighborhood", "subtree", "owner"] | None,
    as_json: bool,
) -> None:
    """Show which agents are working, waiting, idle, disconnected or offline."""
    entries = await client.get_roster(
        scope or ("neighborhood" if vantage else "owner"), vantage=vantage or ""
    )
    directory = await Directory.load(client)
    name = directory.name
    paused = {each.id for each in directory.accounts.values() if each.agent.paused}
    entries.sort(key=lambda each: name(each.agent_account_id))
    if as_json:
        say_json(
            [
                as_dict(
                    each, name=name(each.agent_account_id), paused=each.agent_account_id in paused
                )
                for each in entries
            ]
        )
        return
    say_table(
        ("AGENT", "PARENT", "PRESENCE", "NOTE"),
        (
            (
                name(each.agent_account_id),
                name(each.parent_agent_id),
                presence_name(each.presence) + ", paused" * (each.agent_account_id in paused),
                each.activity,
            )
            for each in entries
        ),
    )


def _note_text(ctx: click.Context, param: click.Parameter, words: tuple[str, ...]) -> str:
    return "" if words and not "".join(words).strip() else required_text(ctx, param, words).strip()


@click.command(cls=TakesText)
@click.argument("text", nargs=-1, callback=_note_text)
@as_option
@with_client
async def note(client: Client, text: str, agent: str | None) -> None:
    """Set an agent's note in the roster. '' clears it."""
    async with acting_as(client, agent) as author:
        await author.set_activity_note(text)
    say("Set the note." if text else "Cleared the note.")
