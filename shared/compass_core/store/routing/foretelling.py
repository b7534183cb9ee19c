"""Works out for a post's author which of its mentions will steer, ahead of its routing."""

from collections.abc import Collection

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.mail.audiences import (
    GROUP_MENTIONS,
    MOST_UNRESOLVED,
    Member,
    Post,
    resolve_mentions,
)
from compass_core.store.routing.steering import meant_agents

_SQL = load_queries(__file__)

_MOST_FORETOLD = 1_000


def foretell(
    conn: Connection, author: Caller, channel_id: str, mentions: Collection[str]
) -> tuple[list[str], bool]:
    """The mentions that will do nothing, and whether any may steer.

    To name oneself, or a person who reads along, is no mistake.
    """
    left = sorted(set(mentions) - GROUP_MENTIONS - {"users"})[:_MOST_FORETOLD]
    about = {"channel_id": channel_id, "author_id": author.id}
    steers, idle_groups = len(mentions) > _MOST_FORETOLD, []
    if groups := set(GROUP_MENTIONS.intersection(mentions)):
        some = [Member(*row) for row in _SQL["SomeOfEachGroup"].rows(conn, **about)]
        (resolved,) = resolve_mentions(channel_id, [Post(0, author.id, groups, [])], some, {}).named
        steers, idle_groups = steers or bool(resolved.resolved), resolved.unresolved
    # Nearly every name is of the author's own owner, and then the members need not be read.
    for of_any_owner in False, True:
        if not left:
            break
        handles = [each.rpartition("/")[2] for each in left]
        rows = _SQL["ParticipantsNamed"].rows(
            conn, **about, owner_id=author.owner_id, handles=handles, of_any_owner=of_any_owner
        )
        members = [Member(*row[:3]) for row in rows if row.is_agent]
        people = {row.handle for row in rows if not row.is_agent}
        post = Post(0, author.id, set(left) - people, [])
        meant = meant_agents(conn, [post], members)
        post.mentions.difference_update(
            name for (_, name), id_ in meant.items() if id_ == author.id
        )
        (resolved,) = resolve_mentions(channel_id, [post], members, meant).named
        steers |= bool(resolved.resolved)
        left = sorted(post.mentions.difference(resolved.resolved))
    return sorted([*idle_groups, *(resolved.unresolved if left else ())])[:MOST_UNRESOLVED], steers


def not_people(conn: Connection, author: Caller, channel_id: str, mentions: set[str]) -> list[str]:
    """Of mentions that stand where none steers: those that were meant to."""
    rows = _SQL["ParticipantsNamed"].rows(
        conn,
        channel_id=channel_id,
        author_id=author.id,
        owner_id=author.owner_id,
        handles=sorted(mentions)[:_MOST_FORETOLD],
        of_any_owner=True,
    )
    people = {row.handle for row in rows if not row.is_agent}
    return sorted(mentions - people - {"users"})[:MOST_UNRESOLVED]
