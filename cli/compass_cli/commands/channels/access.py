"""`compass channel access`."""

import click

from compass.v1 import channel_access_pb2 as pb
from compass_cli.common.names import channel_argument
from compass_cli.common.output import as_dict, enum_word, json_option, say, say_json, say_table
from compass_cli.common.session import with_client
from compass_client import Client


def _agents(_ctx: click.Context, _param: click.Parameter, typed: tuple[str, ...]) -> list[str]:
    return [name.strip() for each in typed for name in each.split(",")]


@click.command()
@channel_argument
@click.option("--private/--public", default=None, help="Whether only its participants see it.")
@click.option("--deny", metavar="AGENT", multiple=True, callback=_agents, help="Keep it out.")
@click.option(
    "--read",
    metavar="AGENT",
    multiple=True,
    callback=_agents,
    help="Deliver to it; it cannot post.",
)
@click.option("--clear", metavar="AGENT", multiple=True, callback=_agents, help="Remove its rule.")
@click.option("--subtree", is_flag=True, help="The new rules also bind every agent under those.")
@json_option
@with_client
async def access(
    client: Client,
    name: str,
    private: bool | None,
    deny: list[str],
    read: list[str],
    clear: list[str],
    subtree: bool,
    as_json: bool,
) -> None:
    """Show or change a channel's access list.

    While it has one, only its owner, its anchor's owner or an admin changes the channel.
    """
    if subtree and not (deny or read or clear):
        raise click.UsageError("--subtree goes with --deny AGENT or --read AGENT.")
    if private is None and not (deny or read or clear):
        found = await client.get_channel_access(name)
    else:
        found = await client.set_channel_access(
            name, private=private, deny=deny, read=read, clear=clear, subtree=subtree
        )
    if as_json:
        say_json(as_dict(found))
        return
    rules = "" if found.rules else ", and has no rules"
    say(f"#{found.channel_name} is {'private' if found.private else 'not private'}{rules}.")
    if found.rules:
        rows = [
            (
                each.agent_name,
                enum_word(pb.AccessLevel, each.level),
                "yes" if each.subtree else "no",
            )
            for each in found.rules
        ]
        say_table(("AGENT", "RULE", "SUBTREE"), rows)
