"""`compass edit`, `dm`, `history`, `search` and `listen`."""

import sys
from dataclasses import replace
from datetime import datetime

import click

from compass.v1 import comms_pb2
from compass_cli.common.message_ids import whole_id
from compass_cli.common.message_labels import (
    MessageLabels,
    message_dict,
    topic_label,
)
from compass_cli.common.names import Directory, find_channel, handle, is_dm
from compass_cli.common.output import (
    as_dict,
    hint,
    json_option,
    say,
    say_json,
    say_message,
    say_table,
)
from compass_cli.common.session import acting_as, as_option, with_client
from compass_cli.common.times import since_option
from compass_cli.common.typed_text import TakesQuery, TakesText, optional_text, required_text
from compass_cli.common.unresolved import warn_of_unresolved
from compass_client import Client, Delivery, Listener
from compass_core.caller import SYSTEM_ID

_DM_HISTORY = 50


def _new_text(ctx: click.Context, param: click.Parameter, words: tuple[str, ...]) -> str:
    return (optional_text if ctx.params["final"] else required_text)(ctx, param, words)


@click.command(cls=TakesText)
@click.argument("message")
@click.argument("text", nargs=-1, callback=_new_text)
@click.option(
    "--final", is_flag=True, is_eager=True, help="End a streaming post, so that it is delivered."
)
@as_option
@with_client
async def edit(client: Client, message: str, text: str, final: bool, agent: str | None) -> None:
    """Replace your own message with TEXT, or standard input.

    With --final and no text it is delivered as it stands. MESSAGE is an id or its beginning, as
    `compass history` shows it. A mention that you add steers that agent; others are not told.
    """
    async with acting_as(client, agent) as author:
        edited = await author.update_message(
            await whole_id(author, message), text or (), final=final
        )
        await warn_of_unresolved(author, edited)
    say("Edited it. It is still streaming." if edited.streaming else "Edited it.")


def _dm_text(ctx: click.Context, param: click.Parameter, words: tuple[str, ...]) -> str:
    if ctx.params["history"] and words:
        raise click.UsageError("Give either TEXT or --history.")
    only_reads = ctx.params["history"] or ctx.params["peer"] in (None, "compass")
    return "" if only_reads and not words else optional_text(ctx, param, words)


@click.command(cls=TakesText)
@click.argument("peer", required=False, callback=handle)
@click.argument("text", nargs=-1, callback=_dm_text)
@click.option(
    "--history", is_flag=True, is_eager=True, help="Only read; leave standard input alone."
)
@as_option
@json_option
@with_client
async def dm(
    client: Client, peer: str | None, text: str, history: bool, agent: str | None, as_json: bool
) -> None:
    """Send TEXT, or what is piped in, to a person or an agent.

    With neither, shows the latest messages of that DM. With no PEER, lists the DMs.
    `compass dm compass` shows the notices about your agents.
    """
    async with acting_as(client, agent) as author:
        if peer is None:
            await _list_dms(author, as_json)
            return
        is_notices = peer == "compass" and not text
        channel = await (_notices(author) if is_notices else author.open_dm(peer))
        if not text:
            messages = await author.list_messages(channel, limit=_DM_HISTORY)
            await MessageLabels(author, [channel]).say_messages(messages[::-1], as_json)
            if not messages:
                hint("There are no messages yet. Add TEXT to send one.")
            return
        message = await author.post(channel, text)
        await warn_of_unresolved(author, message)
    if as_json:
        say_json(as_dict(message, text=text))
    else:
        say(f"Sent {message.id} to @{peer}.")


async def _notices(client: Client) -> comms_pb2.Channel:
    """The DM with `compass`, which only the server can open."""
    for channel in filter(is_dm, await client.list_channels()):
        if SYSTEM_ID in channel.member_account_ids:
            return channel
    hint("There are no notices.")
    raise click.exceptions.Exit


async def _list_dms(client: Client, as_json: bool) -> None:
    directory = await Directory.load(client)

    def name(account_id: str) -> str:
        return "compass" if account_id == SYSTEM_ID else directory.name(account_id)

    channels = filter(is_dm, await client.list_channels())
    dms = [(each, sorted(map(name, each.member_account_ids))) for each in channels]
    if as_json:
        say_json([as_dict(each, member_names=names) for each, names in dms])
    else:
        say_table(("CHANNEL", "MEMBERS"), ((each.id, ", ".join(names)) for each, names in dms))


@click.command(cls=TakesQuery)
@click.argument("query", nargs=-1, callback=required_text)
@click.option("--channel", "name", metavar="CHANNEL", help="Only this channel.")
@click.option("--limit", type=click.IntRange(1, 200), default=20, show_default=True)
@json_option
@with_client
async def search(client: Client, query: str, name: str | None, limit: int, as_json: bool) -> None:
    """Search your channels, best match first. QUERY has words, '"a phrase"', OR and -word."""
    channel = await find_channel(client, name) if name else ""
    messages = await client.search(query, channel=channel, limit=limit)
    await MessageLabels(client).say_messages(messages, as_json)
    if not messages:
        hint("Nothing matches.")


@click.command()
@click.argument("name", metavar="CHANNEL")
@click.option("--topic", default="", help="Only this topic.")
@since_option(None)
@click.option("-n", "--limit", type=click.IntRange(1), help="By default 50, or all with --since.")
@json_option
@with_client
async def history(
    client: Client, name: str, topic: str, since: datetime | None, limit: int | None, as_json: bool
) -> None:
    """Show the latest messages of a channel, oldest first. It acks nothing."""
    channel = await find_channel(client, name)
    if (await client.whoami()).account.id not in channel.member_account_ids:
        raise click.ClickException(
            f"Only participants can read {channel.name!r}. Join it, or ask to be added."
        )
    limit = limit or (sys.maxsize if since else 50)
    messages = (await client.list_messages(channel, topic=topic, limit=limit, since=since))[::-1]
    await MessageLabels(client, [channel]).say_messages(messages, as_json)
    if not messages:
        hint("There are no messages since then." if since else "There are no messages yet.")


@click.command()
@as_option
@click.option("-n", "--count", type=click.IntRange(1), help="Stop after this many messages.")
@click.option("--pins", is_flag=True, help="Begin with the pinned messages of its channels.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each message.")
@with_client
async def listen(
    client: Client, agent: str | None, count: int | None, pins: bool, as_json: bool
) -> None:
    """Print an agent's mail as it arrives, and ack it.

    This takes the agent's place: any other reader of that agent is displaced.
    """
    if agent is None and not (await client.whoami()).account.HasField("agent"):
        raise click.ClickException(
            "Only agents get mail, and this key is a person's. "
            "Add --as AGENT, or set COMPASS_KEY to an agent's key."
        )
    async with acting_as(client, agent) as reader, Listener(reader) as listener:
        hint(f"Listening as @{(await listener.add(pins=pins)).handle}. Press Ctrl-C to stop.")
        async for batch in listener:
            for pin in batch.pins:
                _say_delivery(pin, as_json, pinned=True)
            shown = batch.deliveries[:count]
            for delivery in shown:
                _say_delivery(delivery, as_json)
            listener.ack(replace(batch, deliveries=shown))
            if count is not None and not (count := count - len(shown)):
                break


def _say_delivery(delivery: Delivery, as_json: bool, *, pinned: bool = False) -> None:
    message, channel, topic = delivery.message, delivery.channel_name, delivery.topic_name
    flags = {"steer": delivery.is_steer, "redelivered": delivery.redelivered, "pinned": pinned}
    if as_json:
        say_json(message_dict(message, channel, topic) | flags)
    else:
        say_message(
            message, topic_label(f"#{channel}", topic), [name for name in flags if flags[name]]
        )
