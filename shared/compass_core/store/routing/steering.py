"""Which agents a post's mentions steer, which is recorded as it is routed."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import AnyRow, Statement, id_array, json_rows, load_queries
from compass_core.mail.audiences import (
    GROUP_MENTIONS,
    Member,
    Post,
    SteeredBefore,
    Steers,
    resolve_mentions,
)
from compass_core.observe import metrics
from compass_core.store.base import access

_SQL = load_queries(__file__)

# Each costs a walk up the tree.
_MOST_LOOKED_UP = 32
_SECONDS = metrics.QUERY_SECONDS.labels("ChannelAgentMembers")

# An author's id, and one of its mentions.
Named = tuple[str, str]


class Found(NamedTuple):
    """What a look-up of names found. It holds for as long as the access stamp does."""

    meant: Mapping[Named, str]
    access_stamp: str
    seconds: float


NONE_FOUND = Found({}, "", 0)


def steer(conn: Connection, channel_id: str, posts: Sequence[Post], found: Found) -> Steers:
    """Records all but the steers of large groups."""
    meant = found.meant
    if _named_in(posts) <= meant.keys() and not any(post.asker_ids for post in posts):
        _SECONDS.observe(found.seconds)
        members = [Member(agent_id, "", None) for agent_id in meant.values()]
    else:
        with _SECONDS.time():
            members = channel_agent_members(conn, channel_id)
            meant = meant_agents(conn, posts, members)
    steers = resolve_mentions(channel_id, posts, members, meant)
    if steers.groups and access.older_nodes_serve(conn):
        steers = resolve_mentions(channel_id, posts, members, meant, in_groups=False)
    mentions = json_rows([each._asdict() for each in steers.named])
    _SQL["RecordSteers"].run(conn, channel_id=channel_id, mentions=mentions)
    return steers


def channel_agent_members(conn: Connection, channel_id: str) -> list[Member]:
    """The agents that participate in the channel, subscribed or not."""
    return [Member(*row) for row in _SQL["ChannelAgentMembers"].rows(conn, channel_id=channel_id)]


def can_look_up(named: Collection[Named]) -> bool:
    return len(named) <= _MOST_LOOKED_UP and GROUP_MENTIONS.isdisjoint(name for _, name in named)


def look_up(named: Collection[Named], channel_id: str | None) -> Statement[Found]:
    """The agent that each means by `parent`, `owner/name` or a name of its own owner's, if any.

    With a channel, only those that participate in it. Most mentions are such, and need no descent.
    """
    parameters = {
        "author_ids": id_array(author_id for author_id, _ in named),
        "mentions": [mention for _, mention in named],
        "channel_id": channel_id,
    }

    def read(rows: Sequence[AnyRow]) -> Found:
        meant = {(row.author_id, row.mention): row.id for row in rows}
        return Found(meant, rows[-1].access_stamp, rows[-1].seconds) if rows else NONE_FOUND

    return Statement(_SQL["MeantAgents"], parameters, read)


def steered_before(conn: Connection, edited_id: str) -> SteeredBefore:
    return SteeredBefore(
        set(_SQL["NamedBefore"].column(conn, edited_id=edited_id)),
        set(_SQL["SteeredBefore"].column(conn, edited_id=edited_id)),
    )


def meant_agents(
    conn: Connection, posts: Sequence[Post], members: Sequence[Member]
) -> Mapping[Named, str]:
    # A name that no participant has can steer nobody, so it is not worth a look-up.
    names = {member.handle for member in members} | {"parent"}
    named = [each for each in _named_in(posts) if each[1].rpartition("/")[2] in names]
    return look_up(named, None).run(conn).meant if named else {}


def _named_in(posts: Sequence[Post]) -> set[Named]:
    return {(post.author_id, mention) for post in posts for mention in post.mentions}
