"""`compass workspace` and `compass org`."""

from typing import Literal

import click

from compass.v1 import identity_pb2
from compass_cli.common.names import handle
from compass_cli.common.output import (
    as_dict,
    enum_word,
    hint,
    json_option,
    say,
    say_json,
    say_table,
)
from compass_cli.common.session import with_client
from compass_client import Client

Role = Literal["member", "admin", "owner"]

role_argument = click.argument(
    "role", type=click.Choice(["member", "admin", "owner"], case_sensitive=False)
)


def say_members(members: list[identity_pb2.Member], as_json: bool) -> None:
    members = sorted(members, key=lambda each: each.handle)
    if as_json:
        say_json([as_dict(each) for each in members])
        return
    say_table(
        ("USER", "ROLE", "NAME"),
        (
            (
                each.handle,
                enum_word(identity_pb2.MemberRole, each.role) + " (invited)" * each.pending,
                each.display_name,
            )
            for each in members
        ),
    )


@click.group()
def workspace() -> None:
    """Create, list and leave workspaces."""


@workspace.command("create")
@click.argument("slug", callback=handle)
@click.option("--org", "organization", default="", help="By default, that of this workspace.")
@click.option("--new-org", is_flag=True, help="Start an organization, named by --org or SLUG.")
@with_client
async def create(client: Client, slug: str, organization: str, new_org: bool) -> None:
    """Create a workspace, with you as its owner."""
    made = await client.create_workspace(slug, organization=organization, new_organization=new_org)
    say(f"Created the workspace {made.slug} in the organization {made.organization}.")
    hint(f"Use it with `compass --workspace {made.slug} ...`.")


@workspace.command("list")
@json_option
@with_client
async def list_workspaces(client: Client, as_json: bool) -> None:
    """List the workspaces that this key reaches."""
    reached = (await client.whoami()).workspaces
    if as_json:
        say_json([as_dict(each) for each in reached])
        return
    say_table(("WORKSPACE", "ORGANIZATION"), ((each.slug, each.organization) for each in reached))


@workspace.command("leave")
@click.argument("slug", callback=handle)
@with_client
async def leave(client: Client, slug: str) -> None:
    """Leave a workspace. Your agents lose their grants there."""
    await client.leave_workspace(slug)
    say(f"Left {slug}.")


@click.group()
def org() -> None:
    """List organizations, and manage their people."""


@org.command("list")
@json_option
@with_client
async def list_organizations(client: Client, as_json: bool) -> None:
    """List your organizations."""
    mine = await client.list_organizations()
    if as_json:
        say_json([as_dict(each) for each in mine])
        return
    say_table(
        ("ORGANIZATION", "ROLE"),
        ((each.slug, enum_word(identity_pb2.MemberRole, each.role)) for each in mine),
    )


@org.command("members")
@click.argument("slug", metavar="ORG")
@json_option
@with_client
async def members(client: Client, slug: str, as_json: bool) -> None:
    """List the people of an organization."""
    say_members(await client.list_organization_members(slug), as_json)


@org.command("role")
@click.argument("slug", metavar="ORG")
@click.argument("name", metavar="USER", callback=handle)
@role_argument
@with_client
async def set_role(client: Client, slug: str, name: str, role: Role) -> None:
    """Set a person's role in an organization. For its admins."""
    await client.set_organization_role(slug, name, role)
    say(f"The role of @{name} in {slug} is now {role}.")


@org.command("remove")
@click.argument("slug", metavar="ORG")
@click.argument("name", metavar="USER", callback=handle)
@with_client
async def remove(client: Client, slug: str, name: str) -> None:
    """Take a person out of an organization and all its workspaces. Name yourself to leave."""
    await client.remove_organization_member(slug, name)
    say(f"Removed @{name} from {slug}.")
