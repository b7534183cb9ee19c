"""`compass pin`."""

import click

from compass_cli.common.message_ids import whole_id
from compass_cli.common.message_labels import MessageLabels, channel_label
from compass_cli.common.names import channel_argument, find_channel
from compass_cli.common.output import hint, json_option, say
from compass_cli.common.session import acting_as, as_option, with_client
from compass_client import Client


@click.group()
def pin() -> None:
    """Manage a channel's pinned messages, which agents are handed when they start.

    MESSAGE is an id or its beginning, as `compass history` shows it.
    """


@pin.command("add")
@channel_argument
@click.argument("message")
@click.option("--replace", metavar="MESSAGE", default="", help="The pin whose place it takes.")
@as_option
@with_client
async def add(client: Client, name: str, message: str, replace: str, agent: str | None) -> None:
    """Pin a message."""
    async with acting_as(client, agent) as author:
        message, replace = await whole_id(author, message), await whole_id(author, replace)
        channel = await author.pin(await find_channel(author, name), message, replace=replace)
    say(f"Pinned it in {channel_label(channel)}.")


@pin.command("remove")
@channel_argument
@click.argument("message")
@as_option
@with_client
async def remove(client: Client, name: str, message: str, agent: str | None) -> None:
    """Unpin a message."""
    async with acting_as(client, agent) as author:
        message = await whole_id(author, message)
        channel = await author.unpin(await find_channel(author, name), message)
    say(f"It is not pinned in {channel_label(channel)} any more.")


@pin.command("list")
@channel_argument
@json_option
@with_client
async def list_pins(client: Client, name: str, as_json: bool) -> None:
    """Show the pinned messages."""
    channel = await find_channel(client, name)
    pins = await client.list_pins(channel)
    await MessageLabels(client, [channel]).say_messages(pins, as_json)
    if not pins:
        hint("Nothing that you may read is pinned.")
