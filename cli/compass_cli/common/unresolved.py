"""Tells the sender of the mentions that did nothing."""

from collections import defaultdict
from collections.abc import Container, Iterable
from difflib import get_close_matches

from compass.v1 import comms_pb2
from compass_cli.common.names import Directory
from compass_cli.common.output import hint
from compass_client import Client, CompassError

_MOST_EXPLAINED = 10
_GROUPS = ("agents", "everyone", "parent", "reports")


async def warn_of_unresolved(client: Client, message: comms_pb2.Message) -> None:
    if not (mentions := message.unresolved_mentions):
        return
    if message.is_job:
        hint(f"@{', @'.join(mentions)} steered nobody. A job goes to whichever worker is free.")
        return
    try:
        directory = await Directory.load(client)
        members = {each.account_id for each in await client.list_members(message.channel_id)}
    except CompassError:  # The message is stored, so the command has not failed.
        explained = 0
    else:
        explained = _MOST_EXPLAINED
        for mention in mentions[:explained]:
            hint(f"@{mention} steered nobody. {_cause(mention, directory, members)}")
    if others := mentions[explained:]:
        hint(f"@{', @'.join(others)} steered nobody.")


def _cause(mention: str, directory: Directory, members: Container[str]) -> str:
    if mention in _GROUPS:
        return "No such agent is in this channel."
    owner, _, handle = mention.rpartition("/")
    named = [
        each.id
        for each in directory.accounts.values()
        if each.handle == handle and owner in ("", directory.name(each.agent.owner_user_id))
    ]
    if here := [directory.name(each) for each in named if each in members]:
        return f"Did you mean @{' or @'.join(sorted(here))}?"
    if named:
        return "It is not in this channel."
    names = [directory.name(each) for each in directory.accounts if each in members]
    return nearest(mention, [*names, *_GROUPS]) or "No agent in this channel has that name."


def nearest(mention: str, names: Iterable[str]) -> str:
    """With all its namesakes, since the wrong one would be another person's agent."""
    by_handle = defaultdict[str, list[str]](list)
    for name in sorted(names, key=lambda name: ("/" in name, name)):
        by_handle[name.rpartition("/")[2]].append(name)
    close = get_close_matches(mention.rpartition("/")[2], by_handle, n=1)
    return f"Did you mean @{' or @'.join(by_handle[close[0]])}?" if close else ""
