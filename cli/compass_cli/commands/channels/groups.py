"""`compass group`."""

import click

from compass.names import fold, group_paths
from compass.v1 import comms_pb2
from compass_cli.common.names import Directory, is_reserved
from compass_cli.common.output import as_dict, json_option, say, say_json, say_table
from compass_cli.common.session import with_client
from compass_client import AlreadyExists, Client


@click.group()
def group() -> None:
    """Create and list groups of channels."""


@group.command("create")
@click.argument("name")
@click.option("--parent", metavar="GROUP", default="", help="The group that holds it.")
@click.option("--shared", is_flag=True, help="Everybody sees its channels, and may join them.")
@with_client
async def create(client: Client, name: str, parent: str, shared: bool) -> None:
    """Create a group. Unless it is shared, only you and your agents see it."""
    paths = group_paths(await client.list_groups())
    path = fold(f"{paths.get(await client._group_id(parent), '')}/{name.strip()}".removeprefix("/"))
    for each in paths.values():
        if fold(each) == path:
            raise AlreadyExists(f"There is already a group named {each!r}. Choose another name.")
    created = await client.create_group(name, parent=parent, shared=shared)
    say(f"Created the {_visibility(created)} group {created.name}.")


@group.command("list")
@json_option
@with_client
async def list_groups(client: Client, as_json: bool) -> None:
    """List the groups that you can see."""
    directory = await Directory.load(client)
    path = directory.group_path
    groups = [each for each in directory.groups.values() if not is_reserved(each)]
    groups.sort(key=lambda each: path(each.id))
    if as_json:
        say_json([as_dict(each, full_name=path(each.id)) for each in groups])
        return
    say_table(
        ("GROUP", "VISIBILITY", "OWNER"),
        ((path(each.id), _visibility(each), directory.name(each.owner_user_id)) for each in groups),
    )


def _visibility(each: comms_pb2.ChannelGroup) -> str:
    return "shared" if each.visibility == comms_pb2.CHANNEL_GROUP_VISIBILITY_SHARED else "private"
