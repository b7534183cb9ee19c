"""`compass post`, `compass history` and `compass listen`."""

import sys
from dataclasses import replace

import click

from compass.v1 import comms_pb2
from compass_cli.client.names import find_channel, handle
from compass_cli.client.output import as_dict, hint, json_option, say, say_json, say_message
from compass_cli.client.session import acting_as, with_client
from compass_client import Client, Delivery, Listener, text_of

# Above any limit that a server can be given, so an endless input is refused and not hoarded.
_MOST_INPUT_BYTES = 3 * 1024 * 1024

_as_option = click.option(
    "--as",
    "agent",
    metavar="AGENT",
    callback=handle,
    help="Act as one of your agents, with a temporary key.",
)


def _text(_ctx: click.Context, _param: click.Parameter, words: tuple[str, ...]) -> str:
    """Read before the event loop starts, which would keep Ctrl-C from interrupting it."""
    text = " ".join(words) if words not in ((), ("-",)) else _standard_input()
    if not text.strip():
        raise click.UsageError("There is nothing to post. Give the text, or pipe it in.")
    return text


def _standard_input() -> str:
    if sys.stdin.isatty():
        hint("Type the message, then press Ctrl-D.")
    data = sys.stdin.buffer.read(_MOST_INPUT_BYTES + 1)
    if len(data) > _MOST_INPUT_BYTES:
        raise click.ClickException("The input is too long for a message. Split it into several.")
    try:
        return data.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise click.ClickException("The input is not UTF-8 text. Convert it first.") from None


@click.command()
@click.argument("name", metavar="CHANNEL")
@click.argument("text", nargs=-1, callback=_text)
@click.option("--topic", default="", help="The topic, created if it is new. By default `general`.")
@_as_option
@json_option
@with_client
async def post(
    client: Client, name: str, text: str, topic: str, agent: str | None, as_json: bool
) -> None:
    """Post TEXT, or standard input. An @mention steers that agent at once.

    CHANNEL is NAME, '#NAME', @ANCHOR/NAME, or @AGENT for that agent's home channel.
    """
    async with acting_as(client, agent) as author:
        channel = await find_channel(author, name)
        message = await author.post(channel, text, topic=topic, create_topic=bool(topic))
    if as_json:
        say_json(as_dict(message, text=text))
    else:
        say(f"Posted to {_place(channel.name, topic)}.")


@click.command()
@click.argument("name", metavar="CHANNEL")
@click.option("--topic", default="", help="Only this topic.")
@click.option("-n", "--limit", type=click.IntRange(1), default=50, show_default=True)
@json_option
@with_client
async def history(client: Client, name: str, topic: str, limit: int, as_json: bool) -> None:
    """Show the latest messages of a channel, oldest first. It acks nothing."""
    channel = await find_channel(client, name)
    if (await client.whoami()).account.id not in channel.member_account_ids:
        raise click.ClickException(
            f"Only participants can read {channel.name!r}. Join it, or ask to be added."
        )
    messages = (await client.list_messages(channel, topic=topic, limit=limit))[::-1]
    topics = {
        each.id: each.name for each in await client.list_topics(channel, include_archived=True)
    }
    named = [(each, topics.get(each.topic_id, "")) for each in messages]
    if as_json:
        say_json([_message_dict(each, channel.name, topic_name) for each, topic_name in named])
        return
    for message, topic_name in named:
        say_message(message, _place(channel.name, topic_name))
    if not messages:
        hint("There are no messages yet.")


@click.command()
@_as_option
@click.option("-n", "--count", type=click.IntRange(1), help="Stop after this many messages.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each message.")
@with_client
async def listen(client: Client, agent: str | None, count: int | None, as_json: bool) -> None:
    """Print an agent's mail as it arrives, and ack it.

    This takes the agent's place: any other reader of that agent is displaced.
    """
    if agent is None and not (await client.whoami()).account.HasField("agent"):
        raise click.ClickException(
            "Only agents get mail, and this key is a person's. "
            "Add --as AGENT, or set COMPASS_KEY to an agent's key."
        )
    async with acting_as(client, agent) as reader, Listener(reader) as listener:
        hint(f"Listening as @{(await listener.add()).handle}. Press Ctrl-C to stop.")
        async for batch in listener:
            shown = batch.deliveries[:count]
            for delivery in shown:
                _say_delivery(delivery, as_json)
            listener.ack(replace(batch, deliveries=shown))
            if count is not None and not (count := count - len(shown)):
                break


def _say_delivery(delivery: Delivery, as_json: bool) -> None:
    message, channel, topic = delivery.message, delivery.channel_name, delivery.topic_name
    flags = {"steer": delivery.is_steer, "redelivered": delivery.redelivered}
    if as_json:
        say_json(_message_dict(message, channel, topic) | flags)
    else:
        say_message(message, _place(channel, topic), [name for name in flags if flags[name]])


def _message_dict(message: comms_pb2.Message, channel: str, topic: str) -> dict[str, object]:
    return as_dict(message, text=text_of(message), channel_name=channel, topic_name=topic)


def _place(channel: str, topic: str) -> str:
    return f"#{channel}" if topic in ("", "general") else f"#{channel} > {topic}"
