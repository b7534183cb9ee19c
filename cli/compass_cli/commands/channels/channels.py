"""`compass channel`, `compass subscribe` and `compass unsubscribe`."""

import shlex
from collections.abc import Iterable

import click

from compass.names import agents_named, fold
from compass.v1 import comms_pb2, oversight_pb2
from compass_cli.commands.channels.access import access
from compass_cli.commands.channels.queues import oldest_age
from compass_cli.common.names import (
    Directory,
    channel_argument,
    find_channel,
    handle,
    is_dm,
    is_tree,
)
from compass_cli.common.output import (
    as_dict,
    hint,
    json_option,
    say,
    say_json,
    say_table,
)
from compass_cli.common.session import with_client
from compass_client import AlreadyExists, Client

_handles_argument = click.argument("handles", metavar="HANDLE...", nargs=-1, required=True)


@click.group()
def channel() -> None:
    """Create, move and list channels, and manage their members.

    CHANNEL is NAME, '#NAME', @ANCHOR/NAME, GROUP/NAME, or @AGENT for that agent's home channel.
    """


channel.add_command(access)


@channel.command("create")
@click.argument("name")
@click.option("--anchor", metavar="AGENT", callback=handle, help="The agent that it hangs on.")
@click.option("--group", metavar="GROUP", default="", help="The group that holds it instead.")
@click.option("--tree", is_flag=True, help="The anchor's whole subtree participates.")
@click.option("--queue", is_flag=True, help="Each post is a job for one subscribed agent.")
@click.option("--member", "members", metavar="HANDLE", multiple=True, help="Repeat for more.")
@click.option("--owner", metavar="HANDLE", callback=handle, help="The only one who may post.")
@click.option("--mandatory", is_flag=True, help="Deliver to every member, subscribed or not.")
@with_client
async def create(
    client: Client,
    name: str,
    anchor: str | None,
    group: str,
    tree: bool,
    queue: bool,
    members: tuple[str, ...],
    owner: str | None,
    mandatory: bool,
) -> None:
    """Create a channel. Nobody is subscribed at first."""
    if tree and anchor is None:
        raise click.UsageError("--tree needs --anchor AGENT, the root of its subtree.")
    created = await client.create_channel(
        name,
        anchor=anchor or "",
        group=group,
        tree=tree,
        queue=queue,
        members=members,
        owner=owner,
        mandatory=mandatory,
        refuse_look_alike=True,
    )
    say(f"Created #{created.name}" + (f" on @{anchor}." if anchor else "."))
    if not mandatory:
        typed = shlex.quote(
            f"@{anchor}/{created.name}"
            if anchor
            else f"{group.rpartition('/')[2]}/{created.name}".removeprefix("/")
        )
        effect = (
            "makes an agent one of its workers" if queue else "has its posts delivered to an agent"
        )
        hint(f"Next: `compass subscribe {typed} AGENT` {effect}.")


@channel.command("move")
@channel_argument
@click.option("--anchor", metavar="AGENT", callback=handle, help="The agent to hang it on.")
@click.option("--root", is_flag=True, help="Hang it on nobody instead.")
@with_client
async def move(client: Client, name: str, anchor: str | None, root: bool) -> None:
    """Hang a channel on another agent, or at the root."""
    if root == (anchor is not None):
        raise click.UsageError("Give either --anchor AGENT or --root.")
    moved = await client.move_channel(await find_channel(client, name), anchor=anchor)
    say(f"Moved #{moved.name} " + (f"onto @{anchor}." if anchor else "to the root."))


@channel.command("rename")
@channel_argument
@click.argument("new_name")
@with_client
async def rename(client: Client, name: str, new_name: str) -> None:
    """Give a channel another name. Programs that post by the old one must change."""
    found = await find_channel(client, name)
    say(f"Renamed #{found.name} to #{(await client.update_channel(found, name=new_name)).name}.")


@channel.command("archive")
@channel_argument
@click.option("--undo", is_flag=True, help="Bring it back.")
@with_client
async def archive(client: Client, name: str, undo: bool) -> None:
    """Close a channel to new posts, and leave it out of lists. Its history stays."""
    found = await client.update_channel(await find_channel(client, name), archived=not undo)
    say(f"Brought back #{found.name}." if undo else f"Archived #{found.name}.")


@channel.command("list")
@click.option("--all", "everything", is_flag=True, help="Include DMs and coordination channels.")
@click.option("--retired", is_flag=True, help="List those that retired agents left behind.")
@click.option("--archived", is_flag=True, help="List those that are archived.")
@json_option
@with_client
async def list_channels(
    client: Client, everything: bool, retired: bool, archived: bool, as_json: bool
) -> None:
    """List the channels that you can see."""
    directory = await Directory.load(client)
    name = directory.channel_name
    channels = await client.list_channels(include_retired=retired, include_archived=archived)
    channels.sort(key=name)
    if retired or archived:
        channels = [each for each in channels if each.retired or each.archived]
    elif not everything:
        channels = [
            each for each in channels if not (is_dm(each) or directory.is_coordination(each))
        ]
    if as_json:
        say_json([as_dict(each, full_name=name(each)) for each in channels])
        return
    depths = {
        each.id: _depth(await client.get_queue(each))
        for each in channels
        if each.queue and directory.me.id in each.member_account_ids
    }
    homes = {agent.agent.home_channel_id for agent in directory.agents()}

    def kind(each: comms_pb2.Channel) -> str:
        if each.retired:
            return "retired"
        if is_dm(each):
            return "dm"
        if directory.is_coordination(each):
            return "coordination"
        if each.queue:
            return f"{'tree ' * is_tree(each)}queue{depths.get(each.id, '')}"
        return "home" if each.id in homes else "tree" if is_tree(each) else "explicit"

    say_table(
        ("CHANNEL", "KIND", "MEMBERS", "POLICY"),
        (
            (name(each), kind(each), each.member_count, _policy(each, directory))
            for each in channels
        ),
    )


@channel.command("members")
@channel_argument
@json_option
@with_client
async def list_members(client: Client, name: str, as_json: bool) -> None:
    """List the participants, and who is subscribed."""
    members = await client.list_members(await find_channel(client, name))
    name_of = (await Directory.load(client)).name
    members.sort(key=lambda each: name_of(each.account_id))
    if as_json:
        say_json([as_dict(each, name=name_of(each.account_id)) for each in members])
        return
    say_table(
        ("MEMBER", "SUBSCRIBED"),
        ((name_of(each.account_id), "yes" if each.subscribed else "no") for each in members),
    )


@channel.command("add")
@channel_argument
@_handles_argument
@click.option("--convert-to", metavar="NAME", default="", help="The channel that a DM becomes.")
@with_client
async def add(client: Client, name: str, handles: tuple[str, ...], convert_to: str) -> None:
    """Add members. An agent brings its owner along."""
    for each in await client.list_channels() if convert_to else ():
        is_at_root = not (each.parent_agent_id or each.group_id)
        if is_at_root and fold(each.name) == fold(convert_to).removeprefix("#"):
            raise AlreadyExists(f"There is already a channel named {each.name!r}. Choose another.")
    updated = await client.update_members(
        await find_channel(client, name), add=handles, convert_to=convert_to
    )
    say(f"Added {_mentioned(handles)} to #{updated.name}.")


@channel.command("remove")
@channel_argument
@_handles_argument
@with_client
async def remove(client: Client, name: str, handles: tuple[str, ...]) -> None:
    """Remove members. They forfeit what they have not acked."""
    updated = await client.update_members(await find_channel(client, name), remove=handles)
    say(f"Removed {_mentioned(handles)} from #{updated.name}.")


@channel.command("policy")
@channel_argument
@click.option("--owner", metavar="HANDLE", callback=handle, help="The only one who may post.")
@click.option("--open", "opened", is_flag=True, help="Let every participant post.")
@click.option(
    "--mandatory/--optional", default=None, help="Whether it delivers without a subscription."
)
@json_option
@with_client
async def policy(
    client: Client,
    name: str,
    owner: str | None,
    opened: bool,
    mandatory: bool | None,
    as_json: bool,
) -> None:
    """Show the policy, or change the parts that you name."""
    if owner and opened:
        raise click.UsageError("Give either --owner HANDLE or --open.")
    found = await find_channel(client, name)
    directory = await Directory.load(client)
    if owner or opened or mandatory is not None:
        found = await client.set_channel_policy(
            found,
            owner=None if opened else owner or directory.name(found.owner_account_id),
            mandatory=found.mandatory_subscription if mandatory is None else mandatory,
        )
    if as_json:
        owner = directory.name(found.owner_account_id) or None
        say_json({"owner": owner, "mandatory": found.mandatory_subscription})
    else:
        say(f"#{found.name}: {_policy(found, directory)}")


@channel.command("convert")
@channel_argument
@click.option("--shared-group", metavar="GROUP", default="", help="Also move it there.")
@with_client
async def convert(client: Client, name: str, shared_group: str) -> None:
    """Make a tree channel's participants its members. It cannot be undone."""
    found = await client.convert_channel(
        await find_channel(client, name), shared_group=shared_group
    )
    say(f"#{found.name} no longer follows the tree. It has {found.member_count} members.")


@click.command()
@channel_argument
@click.argument("handles", metavar="[AGENT]...", nargs=-1)
@with_client
async def subscribe(client: Client, name: str, handles: tuple[str, ...]) -> None:
    """Have a channel's posts delivered to agents, from now on.

    With no AGENT, subscribes you. Unless it is a tree channel, they become members too.
    """
    found = await find_channel(client, name)
    handles = handles or await _myself(client)
    await client.update_members(found, add=() if is_tree(found) else handles, subscribe=handles)
    say(f"Subscribed {_mentioned(handles)} to #{found.name}.")


@click.command()
@channel_argument
@click.argument("handles", metavar="[AGENT]...", nargs=-1)
@with_client
async def unsubscribe(client: Client, name: str, handles: tuple[str, ...]) -> None:
    """Stop delivering a channel's posts to agents. Mentions still reach them.

    With no AGENT, unsubscribes you.
    """
    handles = handles or await _myself(client)
    found, directory = await find_channel(client, name), await Directory.load(client)
    for agent in agents_named(handles, directory.accounts.values(), directory.me):
        if agent.agent.home_channel_id == found.id:
            resident = directory.name(agent.id)
            raise click.ClickException(
                f"#{found.name} is the home channel of @{resident}, which always gets its posts. "
                f"Nothing was changed. `compass pause {resident}` holds an agent's mail."
            )
    updated = await client.update_members(found, unsubscribe=handles)
    say(f"Unsubscribed {_mentioned(handles)} from #{updated.name}.")


async def _myself(client: Client) -> tuple[str]:
    directory = await Directory.load(client)
    return (directory.name(directory.me.id),)


def _mentioned(handles: Iterable[str]) -> str:
    return ", ".join(f"@{each.strip().removeprefix('@').lower()}" for each in handles)


def _depth(queue: oversight_pb2.GetQueueResponse) -> str:
    return f" ({queue.waiting} waiting, oldest {oldest_age(queue)})" if queue.waiting else ""


def _policy(found: comms_pb2.Channel, directory: Directory) -> str:
    owner = found.owner_account_id
    posting = f"only @{directory.name(owner)} posts" if owner else "open"
    notes = {
        "mandatory": found.mandatory_subscription,
        "private": found.private,
        "has rules": found.has_rules,
        "archived": found.archived,
    }
    return ", ".join([posting, *filter(notes.get, notes)])
