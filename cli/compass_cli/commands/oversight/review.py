"""`compass trace` and `digest`."""

from collections.abc import Iterable
from datetime import datetime

import click

from compass.rates import dollars, limit_in_words
from compass.spans import span_in_words
from compass.v1 import review_pb2 as pb
from compass_cli.commands.oversight.budgets import tokens_of, usage_in_words
from compass_cli.common.message_ids import id_or_latest
from compass_cli.common.output import (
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
from compass_cli.common.times import since_option
from compass_client import Client

_SHOWN_CHARACTERS = 100


@click.command()
@click.argument("message")
@json_option
@with_client
async def trace(client: Client, message: str, as_json: bool) -> None:
    """Draw the tree of what a message caused, with waiting and working times, and usage.

    MESSAGE is an id or its beginning, or a channel, for its latest message.
    """
    found = await client.get_trace(await id_or_latest(client, message))
    if as_json:
        say_json(with_numbers(found))
        return
    last_child = {node.parent_message_id: node.message.message_id for node in found.nodes}
    margins, times = {"": ""}, {}
    for node in found.nodes:
        own_id, parent_id = node.message.message_id, node.parent_message_id
        is_last = last_child[parent_id] == own_id
        branch, below = ("└─ ", "   ") if is_last else ("├─ ", "│  ")
        margins[own_id] = margins[parent_id] + below * bool(parent_id)
        times[own_id] = at = node.message.at_unix_ms
        if node.HasField("waited_ms"):
            when = f"waited {span_in_words(node.waited_ms)}, worked {span_in_words(node.worked_ms)}"
        else:
            when = f"{span_in_words(at - times[parent_id])} later" if parent_id else local_time(at)
        start = margins[parent_id] + branch * bool(parent_id)
        say(f"{start}{_where(node.message)}, {when}  {own_id}")
        inside = margins[own_id] + ("│ " if own_id in last_child else "  ")
        say(inside + _quoted(node.message))
        for each in node.spenders:
            say(f"{inside}@{each.agent_name} used {usage_in_words(each.usage)} on it")
    took = span_in_words(max(times.values()) - min(times.values()))
    used = f": {usage_in_words(found.usage)}" if found.usage.reports else ""
    say(f"{counted(len(found.nodes), 'message')} in {took}{used}.")
    first_id = found.nodes[0].message.message_id
    if (root_id := (await client.get_receipts(first_id)).root_message_id) != first_id:
        hint(f"It is part of a chain. `compass trace {root_id}` starts from the beginning.")
    if found.truncated:
        hint("It goes on. Trace one of the deepest messages for more.")


@click.command()
@since_option("24h")
@json_option
@with_client
async def digest(client: Client, since: datetime, as_json: bool) -> None:
    """Show who did how much, at what cost, what failed, and what waits for you."""
    found = await client.get_digest(since=since)
    if as_json:
        say_json(with_numbers(found))
        return
    posts = counted(sum(each.posts for each in found.agents), "post")
    start = local_time(int(since.timestamp() * 1000))
    say(f"Since {start}: {posts}, {usage_in_words(found.usage)}.")
    if rows := [
        (a.agent_name, a.posts, a.changes, f"{tokens_of(a.usage):,}", dollars(a.usage.cost_usd))
        for a in found.agents
        if a.posts or a.changes or a.usage.reports
    ]:
        say("")
        say_table(("AGENT", "POSTS", "OTHER CHANGES", "TOKENS", "COST"), rows)
    _say_list("What failed:", _failures(found), "Nothing failed.")
    _say_list("What waits for you:", _waiting(found), "Nothing waits for you.")


def _say_list(heading: str, lines: Iterable[str], otherwise: str) -> None:
    listed = [f"  {line}" for line in lines]
    for line in "", heading if listed else otherwise, *listed:
        say(line)


def _failures(found: pb.GetDigestResponse) -> Iterable[str]:
    for each in found.agents:
        turns, refused = each.failed_turns_in_a_row, each.refused_calls
        counts = {
            f"{counted(each.parked, 'message')} parked (`compass parked`)": each.parked,
            f"{counted(turns, 'turn')} failed in a row": turns,
            f"{counted(refused, 'call')} refused (`compass activity`)": refused,
            f"{counted(each.failed_calls, 'call')} failed (`compass activity`)": each.failed_calls,
        }
        if told := ", ".join(filter(counts.get, counts)):
            yield f"@{each.agent_name}: {told}"


def _waiting(found: pb.GetDigestResponse) -> Iterable[str]:
    for ask in found.open_asks:
        yield f"An ask from {_where(ask)}: {_quoted(ask)}  {ask.message_id}"
    if found.more_asks:
        yield "More asks (`compass asks`)"
    for limit in found.reached_limits:
        yield f"@{limit.agent_name} is at its limit of {limit_in_words(limit)} (`compass limit`)"
    if held := sum(each.held_posts for each in found.agents):
        yield f"{counted(held, 'post')} held (`compass paused`)"
    if paused := sum(each.paused for each in found.agents):
        yield f"{counted(paused, 'agent')} paused (`compass paused`)"
    for each in found.allowances:
        name = f"@{each.owner_handle}/{each.agent_handle}"
        yield f"A spawn allowance of {each.requested} for {name} (`compass allowance`)"
    for task in found.tasks:
        yield f"Task {task.number}: {task.title}"
    if found.more_tasks:
        yield "More tasks (`compass task list`)"


def _where(message: pb.MessagePreview) -> str:
    place = f"#{message.channel_name}" if message.channel_name else "a DM"
    return f"@{message.author_name} in {place}"


def _quoted(message: pb.MessagePreview) -> str:
    text = message.text
    return f'"{text[:_SHOWN_CHARACTERS]}{"…" * (len(text) > _SHOWN_CHARACTERS)}"'
