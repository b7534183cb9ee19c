"""`compass connect`."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import cast

import click

from compass_cli.coding import connection as connections
from compass_cli.coding.codex_waiter import leave_codex_waiter
from compass_cli.coding.connection import Connection, NotConnected
from compass_cli.coding.harnesses import CODEX, HARNESSES, WAIT_SECONDS, Harness
from compass_cli.coding.hook import chosen_workspace
from compass_cli.coding.project import Edit, Project
from compass_cli.coding.under_run import is_under_run
from compass_cli.common.names import handle
from compass_cli.common.output import hint, say
from compass_cli.common.session import with_client
from compass_cli.stack.files import write_private
from compass_client import Client, CompassError, Unauthenticated

_NOT_REVOKED = "The old key is deleted here, but was not revoked. `compass key list` shows it."


@click.group()
def connect() -> None:
    """Connect a coding agent in this project folder."""


def _add_command(harness: Harness) -> None:
    @connect.command(
        harness.name,
        help=f"Add hooks and the MCP server for {harness.title}.\n\n"
        f"They are merged into {harness.hooks_file} and {harness.servers_file}. "
        "The key is kept outside the project.",
    )
    @click.option(
        "--as",
        "agent",
        metavar="AGENT",
        callback=handle,
        help="One of your agents, to make a key for; else COMPASS_KEY must be an agent's.",
    )
    @click.option(
        "--folder",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        default=".",
        help="The project, if it is not this folder.",
    )
    @click.option("--no-wake", is_flag=True, help="Leave an idle session idle when mail comes.")
    @click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
    @click.option("--undo", is_flag=True, help="Remove what was added, and revoke its key.")
    def command(agent: str | None, folder: Path, no_wake: bool, dry_run: bool, undo: bool) -> None:
        project = Project(folder, harness)
        edits = project.edits_to_undo() if undo else project.edits_to_connect(wake=not no_wake)
        if dry_run:
            for line in (line for edit in edits for line in edit.diff()):
                say(line)
            hint("Nothing was changed." if edits else "No file would change.")
        elif undo:
            _disconnect(project, harness, edits)
        else:
            name = _save_connection(project, agent)
            project.remember_originals(edits)
            _apply(project, edits)
            say(f"{harness.title} in {project.folder} is @{name}.")
            if edits:
                hint(harness.next_step)


for _harness in HARNESSES.values():
    _add_command(_harness)


@connect.command(hidden=True)
@click.option("--connection", "folder", required=True)
@click.pass_context
def mcp(ctx: click.Context, folder: str) -> None:
    """`compass mcp` with a saved key, which so stays out of the project's settings."""
    connection = connections.load(folder)
    # Codex runs no hook before its first prompt, but does start this.
    if (
        (project := Project.around(Path.cwd(), CODEX))
        and project.connection == folder
        and project.wakes()
    ):
        leave_codex_waiter(folder, connection, "", str(project.folder), WAIT_SECONDS)
    if not is_under_run():
        os.environ.update(connection.variables())
    root = cast("click.Group", ctx.find_root().command)
    ctx.invoke(cast("click.Command", root.get_command(ctx, "mcp")))


def _apply(project: Project, edits: list[Edit]) -> None:
    for edit in edits:
        project.apply(edit)
        verb = "Removed" if edit.after is None else "Created" if edit.before is None else "Updated"
        say(f"{verb} {edit.name}.")


def _saved(project: Project) -> Connection | None:
    try:
        return connections.load(project.connection)
    except NotConnected:
        return None


@with_client
async def _save_connection(client: Client, project: Project, agent: str | None) -> str:
    """Returns the agent's handle. A saved key is kept while it works and is that agent's."""
    # A person's key is replaced by an agent's before it is saved.
    new = connections.from_variables(chosen_workspace(), or_local_admin=True)
    new = new._replace(folder=project.connection)
    old = _saved(project)
    identity = await client.whoami()
    me = identity.account
    name = me.handle
    if agent not in (None, me.handle) or not me.HasField("agent"):
        kept = None
        if old and old.url == new.url:
            with suppress(Unauthenticated):
                kept = (await client.with_key(old.key, workspace="").whoami()).account
        is_mine = kept and kept.agent.owner_user_id == me.id
        if old and kept and is_mine and agent in (None, kept.handle, f"{me.handle}/{kept.handle}"):
            workspace = new.workspace or old.workspace or identity.workspace_slug
            new = new._replace(key=old.key, key_id=old.key_id, workspace=workspace)
            name = kept.handle
        elif agent:
            created = await client.create_key(agent)
            # The agent's default workspace need not be its owner's.
            workspace, name = identity.workspace_slug, agent
            new = new._replace(key=created.secret, key_id=created.key_id, workspace=workspace)
        else:
            raise click.UsageError("Say which of your agents it is, with --as AGENT.")
    elif old and old.key == new.key:
        new = new._replace(key_id=old.key_id)
    os.makedirs(new.folder, 0o700, exist_ok=True)
    write_private(Path(connections.file_in(new.folder)), json.dumps(new._asdict()))
    if old and old.key != new.key:
        shutil.rmtree(Path(new.folder, "sessions"), ignore_errors=True)
        # A waiter still has the old key, and leaves when its claim is gone.
        Path(new.folder, "waiter").unlink(missing_ok=True)
        await _revoke(client, old)
    if not await _is_let_in(client, new):
        hint(f"@{name} gets no mail until an admin lets it in with `compass grant`.")
    return name


async def _is_let_in(client: Client, connection: Connection) -> bool:
    # Naming a workspace that the key does not reach would be refused.
    agent = await client.with_key(connection.key, workspace="").whoami()
    wanted = connection.workspace.lower() or agent.workspace_slug
    return any(each.slug == wanted for each in agent.workspaces)


async def _revoke(client: Client, connection: Connection) -> None:
    if connection.key_id:
        try:
            await client.revoke_key(connection.key_id)
        except CompassError:
            hint(_NOT_REVOKED)


def _disconnect(project: Project, harness: Harness, edits: list[Edit]) -> None:
    _apply(project, edits)
    saved = _saved(project)
    with suppress(FileNotFoundError):
        shutil.rmtree(project.connection)
    if saved and saved.key_id:
        # Undoing must work with no Compass to be found.
        try:
            with_client(_revoke)(saved)
        except click.ClickException:
            hint(_NOT_REVOKED)
    state = "is no longer" if edits or saved else "was not"
    say(f"{harness.title} in {project.folder} {state} connected.")
