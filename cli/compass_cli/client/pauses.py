"""`compass pause`, `paused`, `resume` and `hop-budget`."""

import click

from compass_cli.client.message_ids import begins_id, completed
from compass_cli.client.names import Directory, agent_argument, bare_handle
from compass_cli.client.output import (
    as_dict,
    counted,
    hint,
    json_option,
    local_time,
    say,
    say_json,
    say_table,
)
from compass_cli.client.places import Places, channel_label
from compass_cli.client.session import with_client
from compass_client import Client

subtree_option = click.option("--subtree", is_flag=True, help="Also every agent under it.")


@click.command()
@agent_argument
@subtree_option
@with_client
async def pause(client: Client, name: str, subtree: bool) -> None:
    """Hold an agent's mail and posts. Nothing is dropped, and a running turn may finish."""
    changed = await client.set_agent_paused(name, True, subtree=subtree)
    if changed:
        say(f"Paused {_changed(name, changed, subtree)}.")
    else:
        say(f"@{name} {'and its subtree were' if subtree else 'was'} paused already.")
    hint(f"`compass resume {name}{' --subtree' * subtree}` lets it go on.")


@click.command()
@click.argument("targets", metavar="AGENT | MESSAGE...", nargs=-1, required=True)
@subtree_option
@with_client
async def resume(client: Client, targets: tuple[str, ...], subtree: bool) -> None:
    """Resume a paused agent, or deliver posts that went over their hop budget.

    MESSAGE is an id or its beginning, as `compass paused` shows it. Its count of hops starts again.
    """
    if all(map(begins_id, targets)) and not subtree:
        known = [each.message_id for each in await client.list_paused_posts()]
        message_ids = completed(targets, known, "compass paused")
        await client.resume_posts(message_ids)
        say(f"Resumed {counted(len(message_ids), 'post')}.")
        return
    if len(targets) > 1 or begins_id(targets[0]):
        raise click.UsageError("Give one AGENT, with or without --subtree, or only message ids.")
    name = bare_handle(targets[0])
    if changed := await client.set_agent_paused(name, False, subtree=subtree):
        say(f"Resumed {_changed(name, changed, subtree)}.")
    else:
        say(f"@{name} {'and its subtree were' if subtree else 'was'} not paused.")
        hint("A post that went over its hop budget is resumed by its id. See `compass paused`.")


def _changed(name: str, count: int, subtree: bool) -> str:
    return f"{counted(count, 'agent')} in the subtree of @{name}" if subtree else f"@{name}"


@click.command()
@json_option
@with_client
async def paused(client: Client, as_json: bool) -> None:
    """Show the paused agents, and the posts that are stored but not delivered."""
    posts = await client.list_paused_posts()
    directory = await Directory.load(client)
    name = directory.name
    agents = [each for each in directory.agents() if each.agent.paused]
    if as_json:
        say_json(
            {
                "agents": [as_dict(each, name=name(each.id)) for each in agents],
                "posts": [as_dict(each) for each in posts],
            }
        )
        return
    if agents:
        say("Paused agents: " + ", ".join(f"@{name(each.id)}" for each in agents))
    if posts:
        places = Places(client)
        rows = [
            (
                each.message_id,
                local_time(each.paused_at_unix_ms),
                name(each.author_account_id, each.author_handle),
                channel_label(await places.channel(each.channel_id)),
                f"over its budget, at {each.hops} hops" if each.over_budget else "author paused",
            )
            for each in posts
        ]
        say_table(("MESSAGE", "SINCE", "AUTHOR", "IN", "WHY"), rows)
    if agents or posts:
        hint("`compass resume AGENT` resumes an agent, and `compass resume MESSAGE` a loop's post.")
    else:
        say("Nothing is paused.")


@click.command("hop-budget")
@agent_argument
@click.argument("hops", type=click.IntRange(1, 1_000_000), required=False)
@click.option("--clear", is_flag=True, help="Go by an ancestor's budget, or the server's default.")
@json_option
@with_client
async def hop_budget(
    client: Client, name: str, hops: int | None, clear: bool, as_json: bool
) -> None:
    """Show or set how many agent-to-agent hops may lie behind a post from an agent's subtree.

    A post with more is stored, but delivered only when a person resumes it.
    """
    if hops and clear:
        raise click.UsageError("Give either HOPS or --clear.")
    if hops or clear:
        await client.set_hop_budget(name, hops)
    directory = await Directory.load(client)
    setter = next((each for each in directory.lineage(name) if each.agent.hop_budget), None)
    budget = setter and setter.agent.hop_budget
    set_on = setter and directory.name(setter.id)
    if as_json:
        say_json({"hops": budget, "set_on": set_on})
    elif setter:
        say(f"The hop budget of @{name} is {budget}, set on @{set_on} for its subtree.")
    else:
        say(f"The hop budget of @{name} is the server's default.")
