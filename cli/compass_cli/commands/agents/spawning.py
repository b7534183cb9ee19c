"""`compass spawn`, `compass retire` and `compass allowance`."""

from datetime import datetime

import click

from compass.v1 import identity_pb2
from compass_cli.common.names import handle
from compass_cli.common.output import (
    as_dict,
    hint,
    json_option,
    local_time,
    say,
    say_json,
    say_table,
)
from compass_cli.common.session import acting_as, as_option, with_client
from compass_cli.common.times import Expiry
from compass_client import Client

_COUNT = click.IntRange(0, 2**31 - 1)


@click.command()
@click.argument("name", callback=handle)
@click.option("--role", default="", help="A free label, such as `reviewer`.")
@click.option("--read-only", is_flag=True, help="Give it a READ grant.")
@click.option("--expires", type=Expiry(), metavar="WHEN", help="Such as 90m; by default 1d.")
@as_option
@json_option
@with_client
async def spawn(
    client: Client,
    name: str,
    *,
    role: str,
    read_only: bool,
    expires: datetime | None,
    agent: str | None,
    as_json: bool,
) -> None:
    """Start a child of an agent that has an allowance, and print its key."""
    async with acting_as(client, agent) as parent:
        child = await parent.spawn_agent(
            name, role=role, level="read" if read_only else "write", expires_at=expires
        )
    if as_json:
        say_json(as_dict(child))
        return
    say(child.secret)
    until = local_time(child.expires_at_unix_ms)
    hint(f"That is the key of @{name}, good until {until}. It is shown only once.")


@click.command()
@click.argument("name", metavar="AGENT", callback=handle)
@with_client
async def retire(client: Client, name: str) -> None:
    """End an agent in this workspace. Its reports and channels move to its parent."""
    await client.retire_agent(name)
    say(f"Retired @{name}.")
    hint("Its history stays: see `compass channel list --retired`.")


@click.group()
def allowance() -> None:
    """Let agents spawn other agents."""


@allowance.command("set")
@click.argument("name", metavar="AGENT", callback=handle)
@click.argument("count", type=_COUNT)
@with_client
async def set_allowance(client: Client, name: str, count: int) -> None:
    """Ask that your agent may have COUNT spawned descendants at once."""
    asked = await client.set_spawn_allowance(name, count)
    _say_in_force(asked)
    if asked.approved < count:
        full_name = f"{asked.owner_handle}/{asked.agent_handle}"
        hint(f"For {count}, an admin must run `compass allowance approve {full_name} {count}`.")


@allowance.command("approve")
@click.argument("name", metavar="OWNER/AGENT", callback=handle)
@click.argument("count", type=_COUNT)
@with_client
async def approve(client: Client, name: str, count: int) -> None:
    """Approve up to what the owner asked for, or with 0 withdraw that. For admins."""
    _say_in_force(await client.approve_spawn_allowance(name, count))


@allowance.command("list")
@json_option
@with_client
async def list_allowances(client: Client, as_json: bool) -> None:
    """List your agents' allowances, or for an admin everyone's."""
    allowances = await client.list_spawn_allowances()
    if as_json:
        say_json([as_dict(each) for each in allowances])
        return
    say_table(
        ("AGENT", "REQUESTED", "APPROVED", "LIVE"),
        (
            (f"{each.owner_handle}/{each.agent_handle}", each.requested, each.approved, each.live)
            for each in allowances
        ),
    )


def _say_in_force(changed: identity_pb2.SpawnAllowance) -> None:
    in_force = min(changed.requested, changed.approved)
    say(f"The spawn allowance of @{changed.agent_handle} is now {in_force}.")
