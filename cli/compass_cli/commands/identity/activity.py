"""`compass activity`."""

import click

from compass.v1 import identity_pb2
from compass_cli.common.names import handle
from compass_cli.common.output import (
    as_dict,
    enum_word,
    json_option,
    local_time,
    say_json,
    say_table,
)
from compass_cli.common.session import with_client
from compass_client import Client


@click.command()
@click.argument("agent", required=False, callback=handle)
@click.option(
    "-n", "--limit", type=click.IntRange(1), default=50, show_default=True, help="How many."
)
@json_option
@with_client
async def activity(client: Client, agent: str | None, limit: int, as_json: bool) -> None:
    """Show the changes that agents attempted here, newest first."""
    entries = await client.list_activity(agent or "", limit=limit)
    if as_json:
        say_json([as_dict(each) for each in entries])
        return
    say_table(
        ("WHEN", "AGENT", "OPERATION", "OUTCOME", "STATUS", "TIMES"),
        (
            (
                local_time(each.at_unix_ms),
                f"{each.owner_handle}/{each.agent_handle}",
                each.operation,
                enum_word(identity_pb2.ActivityOutcome, each.outcome),
                each.status,
                each.count,
            )
            for each in entries
        ),
    )
