"""`compass post`."""

from datetime import UTC, datetime, timedelta

import click

from compass_cli.common.attachments import attachment_options, text_beside_attachments
from compass_cli.common.message_ids import whole_id
from compass_cli.common.message_labels import (
    MessageLabels,
    channel_label,
    contents,
    topic_label,
)
from compass_cli.common.names import find_channel
from compass_cli.common.output import (
    as_dict,
    hint,
    json_option,
    local_time,
    say,
    say_json,
)
from compass_cli.common.session import acting_as, as_option, with_client
from compass_cli.common.times import Lifetime, timing_options
from compass_cli.common.typed_text import TakesText
from compass_cli.common.unresolved import warn_of_unresolved
from compass_client import Client, text_of


@click.command(cls=TakesText)
@click.argument("name", metavar="CHANNEL")
@click.argument("text", nargs=-1, callback=text_beside_attachments)
@attachment_options
@click.option("--topic", default="", help="The topic, created if it is new. By default `general`.")
@click.option("--streaming", is_flag=True, help="Deliver it only on `compass edit --final`.")
@click.option("--reply-to", default="", metavar="MESSAGE", help="Answer it, in its topic if here.")
@click.option("--finish", is_flag=True, help="As an agent: ack that message, and answer it once.")
@timing_options
@click.option(
    "--expires", type=Lifetime(), metavar="WHEN", help="Deliver it only for 5m, or until a date."
)
@as_option
@json_option
@with_client
async def post(
    client: Client,
    name: str,
    text: str,
    data: object,
    files: tuple[str, ...],
    topic: str,
    streaming: bool,
    reply_to: str,
    finish: bool,
    delay: float | None,
    at: datetime | None,
    expires: float | datetime | None,
    agent: str | None,
    as_json: bool,
) -> None:
    """Post TEXT, or standard input. An @mention steers that agent at once.

    CHANNEL is NAME, '#NAME', @ANCHOR/NAME, or @AGENT for that agent's home channel.
    """
    if finish and not reply_to:
        raise click.UsageError("--finish needs --reply-to, with the id of the message to finish.")
    async with acting_as(client, agent) as author:
        channel = await find_channel(author, name)
        message = await author.post(
            channel,
            text or (),
            data=data,
            files=files,
            topic=topic,
            create_topic=bool(topic),
            streaming=streaming,
            reply_to=await whole_id(author, reply_to),
            finish=finish,
            delay=delay,
            at=at,
            expires_in=_lifetime(expires, delay, at),
        )
        await warn_of_unresolved(author, message)
        place = topic_label(channel_label(channel), topic)
        if reply_to and message.topic_id:
            place = await MessageLabels(author, [channel]).of(message)
    if as_json:
        say_json(as_dict(message, **contents(message)))
    elif finish and text and text_of(message) != text:
        say(f"It was finished already, by {message.id} in {place}. Nothing was posted.")
    elif delay is not None or at is not None:
        say(f"Scheduled {message.id} for {local_time(message.at_unix_ms)}, to {place}.")
    else:
        say(f"Posted {message.id} to {place}.")
        if streaming:
            acting = f" --as {agent}" if agent else ""
            hint(f"`compass edit {message.id} --final{acting}` delivers it.")


def _lifetime(
    expires: float | datetime | None, delay: float | None, at: datetime | None
) -> float | timedelta | None:
    """From the time of the post."""
    if not isinstance(expires, datetime):
        return expires
    due = at or datetime.now(UTC) + timedelta(seconds=delay or 0)
    if expires <= due:
        raise click.UsageError("It would expire before it is posted. Give a later --expires.")
    return expires - due
