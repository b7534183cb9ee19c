"""`compass topic`."""

import click

from compass_cli.common.names import channel_argument, find_channel
from compass_cli.common.output import as_dict, json_option, local_time, say, say_json, say_table
from compass_cli.common.session import with_client
from compass_client import Client


@click.group()
def topic() -> None:
    """List, rename, merge and archive topics. `compass post --topic` creates one."""


@topic.command("rename")
@channel_argument
@click.argument("old", metavar="TOPIC")
@click.argument("new", metavar="NAME")
@with_client
async def rename(client: Client, name: str, old: str, new: str) -> None:
    """Rename a topic. If NAME is taken, the two are merged for good."""
    renamed = await client.update_topic(await find_channel(client, name), old, name=new)
    say(f"The messages of {old} are now in {renamed.name}.")


@topic.command("archive")
@channel_argument
@click.argument("typed", metavar="TOPIC")
@click.option("--undo", is_flag=True, help="Open it again, as a post to it would.")
@with_client
async def archive(client: Client, name: str, typed: str, undo: bool) -> None:
    """Take a topic off the list. Its messages stay."""
    updated = await client.update_topic(await find_channel(client, name), typed, archived=not undo)
    say(f"{'Opened' if undo else 'Archived'} {updated.name}.")


@topic.command("list")
@channel_argument
@click.option("--all", "everything", is_flag=True, help="Include archived topics.")
@json_option
@with_client
async def list_topics(client: Client, name: str, everything: bool, as_json: bool) -> None:
    """List the topics of a channel."""
    topics = await client.list_topics(await find_channel(client, name), include_archived=everything)
    if as_json:
        say_json([as_dict(topic) for topic in topics])
        return
    say_table(
        ("TOPIC", "CREATED", "STATE"),
        (
            (
                each.name,
                local_time(each.created_at_unix_ms),
                "archived" if each.archived else "open",
            )
            for each in topics
        ),
    )
