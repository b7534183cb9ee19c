"""The posts that the loop breaker holds, gathered into loops."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from starlette.responses import Response

from compass.v1.oversight_pb2 import PausedPost
from compass_client import NotFound
from compass_web.console.visit import Visit, action

_MOST_POSTS = 1_000


class Loops(NamedTuple):
    # The posts of each, and the oldest first.
    found: list[list[PausedPost]]
    # How many posts were looked at, if there may be more.
    cut_at: int


def gather_loops(posts: Iterable[PausedPost]) -> list[list[PausedPost]]:
    """Posts are of one loop if they share a channel or a chain, whoever wrote them."""
    joined_to: dict[str, str] = {}

    def top(key: str) -> str:
        while key in joined_to:
            key = joined_to[key]
        return key

    held = [each for each in posts if each.over_budget]
    for post in held:
        chain, channel = top(post.root_message_id or post.message_id), top(post.channel_id)
        if chain != channel:
            joined_to[chain] = channel
    loops: dict[str, list[PausedPost]] = {}
    for post in held:
        loops.setdefault(top(post.channel_id), []).append(post)
    return list(loops.values())


def channels_in(loops: Iterable[list[PausedPost]]) -> list[str]:
    return [post.channel_id for posts in loops for post in posts]


async def read_loops(visit: Visit) -> Loops:
    posts = await visit.client.list_paused_posts(limit=_MOST_POSTS)
    return Loops(gather_loops(posts), _MOST_POSTS if len(posts) == _MOST_POSTS else 0)


async def _resume(visit: Visit) -> Response:
    with suppress(NotFound):
        await visit.client.resume_posts(visit.field("messages").split())
        return visit.done("Resumed, with a fresh count of hops.")
    return visit.done("That was decided already.")


async def _drop(visit: Visit) -> Response:
    with suppress(NotFound):
        await visit.client.drop_posts(visit.field("messages").split())
        return visit.done("Dropped. They stay in the channel, and go to nobody.")
    return visit.done("That was decided already.")


ROUTES = [action("/loops/resume", _resume), action("/loops/drop", _drop)]
