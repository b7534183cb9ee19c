"""`compass pause`, `paused`, `resume`, `drop` and `hop-budget`."""

from collections.abc import Awaitable, Callable, Sequence

import click

from compass.rates import limit_in_words
from compass.v1.oversight_pb2 import PausedPost
from compass_cli.common.message_ids import begins_id, completed, in_calls
from compass_cli.common.message_labels import MessageLabels, channel_label
from compass_cli.common.names import Directory, agent_argument, bare_handle, find_channel
from compass_cli.common.output import (
    as_dict,
    counted,
    hint,
    json_option,
    local_time,
    say,
    say_json,
    say_table,
    with_numbers,
)
from compass_cli.common.session import with_client
from compass_client import Client

subtree_option = click.option("--subtree", is_flag=True, help="Also every agent under it.")
in_option = click.option(
    "--in", "channel", metavar="CHANNEL", help="All that loops and storms have held there."
)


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
@click.argument("targets", metavar="[AGENT | MESSAGE...]", nargs=-1)
@subtree_option
@click.option("--all", "everyone", is_flag=True, help="Every paused agent that you may resume.")
@in_option
@with_client
async def resume(
    client: Client, targets: tuple[str, ...], subtree: bool, everyone: bool, channel: str | None
) -> None:
    """Resume a paused or stopped agent, or deliver posts that a loop or a storm has held.

    MESSAGE is an id or its beginning, as `compass paused` shows it. Its count of hops starts again.
    """
    if not (everyone or targets or channel is not None):
        raise click.UsageError("Give AGENT, --all, what `compass paused` lists, or --in CHANNEL.")
    if everyone:
        if targets or channel is not None:
            raise click.UsageError("--all is for every agent, and takes no name, id or channel.")
        say(f"Resumed {counted(await client.resume_all(), 'agent')}.")
        return
    if channel is not None or not targets or (all(map(begins_id, targets)) and not subtree):
        say(f"Resumed {await _decide(client, client.resume_posts, targets, channel)}.")
        return
    if len(targets) > 1 or begins_id(targets[0]):
        raise click.UsageError("Give one AGENT, with or without --subtree, or only message ids.")
    name = bare_handle(targets[0])
    if changed := await client.set_agent_paused(name, False, subtree=subtree):
        say(f"Resumed {_changed(name, changed, subtree)}.")
    else:
        say(f"@{name} {'and its subtree were' if subtree else 'was'} not paused.")
        hint("It may be at a limit, or have posts that are resumed by id. See `compass paused`.")


@click.command()
@click.argument("messages", metavar="[MESSAGE]...", nargs=-1)
@in_option
@with_client
async def drop(client: Client, messages: tuple[str, ...], channel: str | None) -> None:
    """Give up on delivering posts that a loop or a storm has held. They stay in their channels."""
    say(f"Dropped {await _decide(client, client.drop_posts, messages, channel)}.")


async def _decide(
    client: Client,
    call: Callable[[Sequence[str]], Awaitable[None]],
    messages: Sequence[str],
    channel: str | None,
) -> str:
    if bool(messages) == (channel is not None):
        raise click.UsageError("Give either what `compass paused` lists, or --in CHANNEL.")
    posts = await client.list_paused_posts()
    if channel is None:
        chosen = completed(messages, [each.message_id for each in posts], "compass paused")
    else:
        channel_id = (await find_channel(client, channel)).id
        chosen = [p.message_id for p in posts if p.over_budget and p.channel_id == channel_id]
    for some in in_calls(chosen):
        await call(some)
    return counted(len(chosen), "post")


def _changed(name: str, count: int, subtree: bool) -> str:
    return f"{counted(count, 'agent')} in the subtree of @{name}" if subtree else f"@{name}"


@click.command()
@json_option
@with_client
async def paused(client: Client, as_json: bool) -> None:
    """Show paused agents, limits that are reached, and posts that are stored but not delivered."""
    posts = await client.list_paused_posts()
    directory = await Directory.load(client)
    name = directory.name
    agents = [each for each in directory.agents() if each.agent.paused]
    limits = [each for each in await client.list_limits() if each.reached]
    if as_json:
        say_json(
            {
                "limits": [with_numbers(each) for each in limits],
                "agents": [as_dict(each, name=name(each.id)) for each in agents],
                "posts": [as_dict(each) for each in posts],
            }
        )
        return
    if agents:
        say("Paused agents: " + ", ".join(f"@{name(each.id)}" for each in agents))
    for each in limits:
        say(f"The subtree of @{each.agent_name} is at its limit of {limit_in_words(each)}.")
    if posts:
        labels = MessageLabels(client)
        rows = [
            (
                each.message_id,
                local_time(each.paused_at_unix_ms),
                name(each.author_account_id, each.author_handle),
                channel_label(await labels.channel(each.channel_id)),
                _why(each),
            )
            for each in posts
        ]
        say_table(("MESSAGE", "SINCE", "AUTHOR", "IN", "WHY"), rows)
    if limits:
        hint("What waits for a limit goes when that has room. `compass limit` raises one.")
    if agents or not all(each.over_limit for each in posts):
        hint("`compass resume AGENT` resumes an agent. Posts are for `compass resume` or `drop`.")
    if not (agents or posts or limits):
        say("Nothing is paused.")


def _why(post: PausedPost) -> str:
    if post.over_limit:
        return "over a limit on posts"
    if post.storm:
        return "in a storm"
    return f"over its budget, at {post.hops} hops" if post.over_budget else "author paused"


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
