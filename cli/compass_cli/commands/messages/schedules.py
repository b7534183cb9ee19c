"""`compass schedule` and `compass remind`."""

from datetime import datetime
from functools import partial

import click

from compass.names import author_name
from compass.v1 import schedule_pb2
from compass_cli.common.attachments import attachment_options, data_option, text_beside_attachments
from compass_cli.common.message_ids import completed
from compass_cli.common.message_labels import MessageLabels, channel_label, contents
from compass_cli.common.names import find_channel
from compass_cli.common.output import as_dict, json_option, local_time, say, say_json, say_table
from compass_cli.common.session import acting_as, as_option, with_client
from compass_cli.common.times import LASTING_SPAN, timing_options
from compass_cli.common.typed_text import TakesText
from compass_cli.common.unresolved import warn_of_unresolved
from compass_client import Client, text_of

_SHOWN_CHARACTERS = 40

_cron_option = partial(
    click.option, "--cron", metavar="CRON", help="Such as '0 8 * * MON-FRI' or @daily."
)
_tz_option = click.option(
    "--tz", default="UTC", metavar="ZONE", help="Of --cron, such as Europe/Berlin. By default UTC."
)


@click.command(cls=TakesText)
@click.argument("text", nargs=-1, callback=text_beside_attachments)
@timing_options
@_cron_option(default="")
@_tz_option
@attachment_options
@as_option
@with_client
async def remind(
    client: Client,
    text: str,
    delay: float | None,
    at: datetime | None,
    cron: str,
    tz: str,
    data: object,
    files: tuple[str, ...],
    agent: str | None,
) -> None:
    """Send TEXT, or standard input, to yourself later.

    An agent is steered with it. A person finds it in `compass dm compass`.
    """
    if [delay, at, cron or None].count(None) != 2:
        raise click.UsageError("Say when, with one of --delay, --at and --cron.")
    if tz != "UTC" and not cron:
        raise click.UsageError(
            "--tz goes with --cron. --at is local, or has an offset as in 2031-01-31T09:00+01:00."
        )
    async with acting_as(client, agent) as author:
        message = await author.remind(
            text or (), delay=delay, at=at, cron=cron, tz=tz, data=data, files=files
        )
    say(f"Scheduled {message.id} for {local_time(message.at_unix_ms)}.")


@click.group()
def schedule() -> None:
    """Manage schedules, and other posts that wait."""


@schedule.command(cls=TakesText)
@click.argument("name", metavar="CHANNEL")
@click.argument("text", nargs=-1, callback=text_beside_attachments)
@_cron_option(required=True)
@_tz_option
@click.option("--topic", default="", help="The topic, created if it is new. By default `general`.")
@click.option(
    "--expires", type=LASTING_SPAN, metavar="SPAN", help="Deliver each for only this long."
)
@data_option
@as_option
@json_option
@with_client
async def add(
    client: Client,
    name: str,
    text: str,
    cron: str,
    tz: str,
    topic: str,
    expires: float | None,
    data: object,
    agent: str | None,
    as_json: bool,
) -> None:
    """Post TEXT, or standard input, at each time that --cron names."""
    async with acting_as(client, agent) as author:
        added = await author.add_schedule(
            await find_channel(author, name),
            text or (),
            cron=cron,
            tz=tz,
            data=data,
            topic=topic,
            create_topic=bool(topic),
            expires_in=expires,
        )
        await warn_of_unresolved(author, added.message)
    if as_json:
        say_json(_described(added))
    else:
        say(f"Scheduled {added.message.id}, first for {local_time(added.message.at_unix_ms)}.")


@schedule.command("list")
@as_option
@json_option
@with_client
async def list_(client: Client, agent: str | None, as_json: bool) -> None:
    """Show the schedules, waiting posts and reminders of you and your agents."""
    async with acting_as(client, agent) as author:
        waiting = sorted(await author.list_scheduled(), key=lambda each: each.message.at_unix_ms)
        if as_json:
            say_json([_described(each) for each in waiting])
            return
        labels = MessageLabels(author)
        rows = [
            (
                each.message.id,
                "refused"
                if each.refusal and not each.cron
                else local_time(each.message.at_unix_ms),
                f"{each.cron} {each.time_zone}" if each.cron else "no",
                f"@{author_name(each.message)}",
                "itself"
                if each.message.reminder
                else channel_label(await labels.channel(each.message.channel_id)),
                text_of(each.message)[:_SHOWN_CHARACTERS],
            )
            for each in waiting
        ]
    if not rows:
        say("Nothing is scheduled.")
        return
    say_table(("ID", "DUE", "REPEATS", "FROM", "TO", "TEXT"), rows)
    for each in waiting:
        if each.refusal:
            say(f"{each.message.id} was not posted: {each.refusal}")


@schedule.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@as_option
@with_client
async def remove(client: Client, ids: tuple[str, ...], agent: str | None) -> None:
    """Cancel schedules, waiting posts or reminders."""
    async with acting_as(client, agent) as author:
        known = [each.message.id for each in await author.list_scheduled()]
        for each in completed(ids, known, "compass schedule list"):
            await author.cancel_scheduled(each)
            say(f"Removed {each}.")


def _described(scheduled: schedule_pb2.ScheduledPost) -> dict[str, object]:
    about = {"cron": scheduled.cron, "time_zone": scheduled.time_zone, "refusal": scheduled.refusal}
    return as_dict(scheduled.message, **contents(scheduled.message), **about)
