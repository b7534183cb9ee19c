"""`compass agent`, `compass tree` and `compass grant`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

import click

from compass.v1 import comms_pb2, identity_pb2
from compass_cli.common.names import Directory, handle, is_tree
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


@click.group()
def agent() -> None:
    """Create, move and list agents."""


@agent.command("create")
@click.argument("name", callback=handle)
@click.option("--parent", metavar="AGENT", callback=handle, help="The agent that it reports to.")
@click.option("--role", default="", help="A free label, such as `reviewer`.")
@click.option("--display-name", default="", help="Its name for people.")
@with_client
async def create(
    client: Client, name: str, parent: str | None, role: str, display_name: str
) -> None:
    """Create an agent, with a home channel that always delivers to it."""
    me = (await client.whoami()).account
    await client.create_agent(name, parent=parent or "", role=role, display_name=display_name)
    say(f"Created @{name}" + (f" under @{parent}." if parent else "."))
    if me.user.role == comms_pb2.USER_ROLE_ADMIN:
        hint(f"Next: `compass key create {name}` for its key, or `compass listen --as {name}`.")
    else:
        owner = me.handle if me.HasField("user") else "OWNER"
        hint(f"It can work once an admin runs `compass grant {owner}/{name} write`.")


@agent.command("move")
@click.argument("name", metavar="AGENT", callback=handle)
@click.option("--parent", metavar="AGENT", callback=handle, help="Its new manager.")
@click.option("--root", is_flag=True, help="Make it a root instead.")
@with_client
async def move(client: Client, name: str, parent: str | None, root: bool) -> None:
    """Move an agent, and with it its subtree."""
    if root == (parent is not None):
        raise click.UsageError("Give either --parent AGENT or --root.")
    await client.move_agent(name, parent=parent)
    say(f"Moved @{name} " + (f"under @{parent}." if parent else "to the root."))


@agent.command("list")
@json_option
@with_client
async def list_agents(client: Client, as_json: bool) -> None:
    """List the agents that you can see."""
    directory = await Directory.load(client)
    name, agents = directory.name, directory.agents()
    if as_json:
        say_json([as_dict(each, name=name(each.id)) for each in agents])
        return
    say_table(
        ("AGENT", "PARENT", "ROLE"),
        ((name(each.id), name(each.agent.parent_agent_id), each.agent.role) for each in agents),
    )


@agent.command("register")
@click.argument("name", callback=handle)
@click.option("--display-name", default="", help="Its name for people.")
@with_client
async def register(client: Client, name: str, display_name: str) -> None:
    """Register an agent that is in no workspace yet."""
    added = await client.register_agent(name, display_name=display_name)
    say(f"Registered @{name}.")
    hint(f"An admin lets it in with `compass grant {added.owner_handle}/{name} write`.")


@agent.command("grants")
@click.option("--mine", is_flag=True, help="Your agents, with their grants in every workspace.")
@json_option
@with_client
async def grants(client: Client, mine: bool, as_json: bool) -> None:
    """List agents with their grants here. An admin sees every member's."""
    agents = await (client.list_my_agents() if mine else client.list_workspace_agents())
    if as_json:
        say_json([as_dict(each) for each in agents])
        return
    say_table(
        ("AGENT", "STATE", "WORKSPACE", "GRANT", "GRANTED BY"),
        (
            (
                f"{each.owner_handle}/{each.handle}",
                "suspended" if each.suspended else "active",
                held.workspace_slug,
                enum_word(identity_pb2.GrantLevel, held.level),
                held.granted_by_handle,
            )
            for each in agents
            for held in each.grants or [identity_pb2.AgentGrant()]
        ),
    )


@agent.command("suspend")
@click.argument("name", metavar="AGENT", callback=handle)
@click.option("--undo", is_flag=True, help="Let it work again.")
@with_client
async def suspend(client: Client, name: str, undo: bool) -> None:
    """Stop one of your agents in every workspace. It keeps its keys, grants and mail."""
    await client.set_agent_suspended(name, not undo)
    say(f"@{name} is {'no longer ' * undo}suspended.")


@agent.command("pane")
@click.argument("name", metavar="AGENT", callback=handle)
@with_client
async def pane(client: Client, name: str) -> None:
    """Print the id of an agent's pane in a console, opening it if need be."""
    say((await client.open_agent_workspace(name)).id)


@click.command()
@click.argument("name", metavar="AGENT", callback=handle)
@click.argument("level", type=click.Choice(["none", "read", "write"], case_sensitive=False))
@with_client
async def grant(client: Client, name: str, level: Literal["none", "read", "write"]) -> None:
    """Set what an agent may do in this workspace. For admins.

    Name another person's agent as OWNER/AGENT.
    """
    await client.set_grant(name, level)
    say(f"The grant of @{name} is now {level}.")


@click.command()
@json_option
@with_client
async def tree(client: Client, as_json: bool) -> None:
    """Show the agents, and the channels that hang on them."""
    directory = await Directory.load(client)
    channels = defaultdict(list)
    for channel in sorted(await client.list_channels(), key=lambda each: each.name):
        channels[channel.parent_agent_id].append(
            {"name": channel.name, "tree": is_tree(channel), "queue": channel.queue}
        )
    agents = directory.agents()
    nodes: dict[str, dict[str, Any]] = {
        each.id: {
            "id": each.id,
            "name": directory.name(each.id),
            "role": each.agent.role,
            "paused": each.agent.paused,
            "channels": channels[each.id],
            "reports": [],
        }
        for each in agents
    }
    roots: list[dict[str, Any]] = []
    for each in agents:
        # An agent whose parent is out of sight is shown as a root.
        parent = nodes.get(each.agent.parent_agent_id)
        (parent["reports"] if parent else roots).append(nodes[each.id])
    if as_json:
        say_json(roots)
    elif not roots:
        hint("There are no agents yet. Make one with `compass agent create NAME`.")
    else:
        for line in (line for root in roots for line in _drawn(root, "", "")):
            say(line)


def _drawn(node: dict[str, Any], branch: str, trunk: str) -> Iterator[str]:
    labels = [f"@{node['name']}" + (f" ({node['role']})" if node["role"] else "")]
    labels += ["[paused]"] * node["paused"]
    labels += [
        f"#{each['name']}" + " [tree]" * each["tree"] + " [queue]" * each["queue"]
        for each in node["channels"]
    ]
    yield branch + "  ".join(labels)
    for report in node["reports"]:
        fork, stem = ("└── ", "    ") if report is node["reports"][-1] else ("├── ", "│   ")
        yield from _drawn(report, trunk + fork, trunk + stem)
