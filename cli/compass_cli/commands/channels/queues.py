"""`compass queues`."""

import time

import click

from compass.v1 import oversight_pb2
from compass_cli.common.names import Directory, find_channel
from compass_cli.common.output import json_option, say, say_json, say_table
from compass_cli.common.session import with_client
from compass_client import Client


@click.command()
@click.argument("name", metavar="[CHANNEL]", default="")
@json_option
@with_client
async def queues(client: Client, name: str, as_json: bool) -> None:
    """Show how many jobs each of your queues holds, and how long the oldest has waited."""
    directory = await Directory.load(client)
    if name:
        channels = [await find_channel(client, name)]
    else:
        seen = await client.list_channels()
        channels = [c for c in seen if c.queue and directory.me.id in c.member_account_ids]
    found = [
        (directory.channel_name(each), await client.get_queue(each))
        for each in sorted(channels, key=directory.channel_name)
    ]
    if as_json:
        say_json([{"name": name, **_counts(queue)} for name, queue in found])
    elif found:
        say_table(
            ("QUEUE", "WAITING", "OLDEST", "RUNNING", "RESTING", "PARKED", "WORKERS"),
            (
                (name, q.waiting, oldest_age(q), q.running, q.resting, q.parked, q.workers)
                for name, q in found
            ),
        )
    else:
        say("You are in no queue. `compass channel create NAME --queue` makes one.")


def _counts(queue: oversight_pb2.GetQueueResponse) -> dict[str, int]:
    return {field.name: getattr(queue, field.name) for field in queue.DESCRIPTOR.fields}


def oldest_age(queue: oversight_pb2.GetQueueResponse) -> str:
    if not queue.waiting:
        return ""
    seconds = max(time.time() - queue.oldest_at_unix_ms / 1000, 0)
    for unit, size in ("d", 86_400), ("h", 3_600), ("m", 60):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds:.0f}s"
