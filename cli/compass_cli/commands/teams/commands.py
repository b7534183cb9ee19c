"""`compass apply` and `export`."""

import hashlib
import os
from typing import BinaryIO

import click

from compass.v1 import comms_pb2, team_pb2
from compass_cli.commands.teams.reading import read_team
from compass_cli.commands.teams.writing import written
from compass_cli.common.output import as_dict, counted, hint, inert, json_option, say, say_json
from compass_cli.common.session import with_client
from compass_client import Client, CompassError

_MOST_BYTES = 2 * 1024 * 1024
_MOST_MISTAKES = 20


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--prune", is_flag=True, help="Also remove what this file made and no longer has.")
@json_option
@with_client
async def apply(client: Client, file: BinaryIO, dry_run: bool, prune: bool, as_json: bool) -> None:
    """Make the workspace match a team's file, with all the changes or none.

    FILE is YAML, as `compass export` writes it, or - for standard input.
    """
    path = getattr(file, "name", "")
    name, team = _read(file, label := path if os.path.isfile(path) else "The input")
    by_path = ""
    if label == path:
        by_path = "file " + hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()
    elif not name and prune:
        raise click.ClickException("Piped input is known only by its `name:`. Add one, to prune.")
    try:
        done = await client.apply_team(
            name or by_path,
            team,
            prune=prune,
            dry_run=dry_run,
            former_name=by_path if name else "",
        )
    except CompassError as error:
        if not str(error).startswith("Line "):
            raise
        raise click.ClickException(
            inert(f"{label}, l{str(error)[1:]} Nothing was changed.")
        ) from None
    if as_json:
        say_json(as_dict(done))
        return
    _report(done, dry_run)
    if prune and done.is_new and not name:
        hint("No file at this path has made anything. With a `name:`, a team is known anywhere.")
    added_agents = not dry_run and any(each.startswith("+ agent") for each in done.changes)
    if added_agents and (await client.whoami()).account.user.role != comms_pb2.USER_ROLE_ADMIN:
        hint("A new agent can work once an admin runs `compass grant OWNER/AGENT write`.")


def _read(file: BinaryIO, label: str) -> tuple[str | None, team_pb2.Team]:
    if len(data := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
        raise click.ClickException(f"A team's file has at most {_MOST_BYTES:,} bytes. Split it.")
    try:
        return read_team(data)
    except ExceptionGroup as mistakes:
        *first, last = (f"{label}, l{str(x)[1:]}" for x in mistakes.exceptions[:_MOST_MISTAKES])
        for each in first:
            hint(f"Error: {each}")
        raise click.ClickException(inert(last)) from None


def _report(done: team_pb2.ApplyTeamResponse, dry_run: bool) -> None:
    for line in done.changes:
        say(line)
    for line in done.surplus:
        say(f"  {line} is no longer in the file, and stays until you add --prune")
    changes = counted(len(done.changes), "change")
    if not done.changes:
        say("No changes." if done.surplus else "No changes. The workspace matches the file.")
    else:
        say(f"Would make {changes}. Nothing was changed." if dry_run else f"Made {changes}.")


@click.command()
@with_client
async def export(client: Client) -> None:
    """Print your agents, channels and schedules as a team's file."""
    found = await client.export_team()
    click.echo(written(found.team).encode(), nl=False)
    for each in found.left_out:
        hint(f"Left out: {each}.")
