"""Which agents a post's mentions steer: recorded as it is routed, and foretold to its author."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.db.queries import Statement, id_array, json_rows, load_queries
from compass_core.mail.audiences import (
    GROUP_MENTIONS,
    MOST_UNRESOLVED,
    Member,
    Post,
    SteeredBefore,
    Steers,
    resolve_mentions,
)
from compass_core.observe import metrics
from compass_core.store.base import access

_SQL = load_queries(__file__)

_MOST_FORETOLD = 1_000
# Each costs a walk up the tree.
_MOST_LOOKED_UP = 32

# An author's id, and one of its mentions.
Named = tuple[str, str]


def steer(conn: Connection, channel_id: str, posts: Sequence[Post]) -> Steers:
    """Records all but the steers of large groups."""
    members, meant = _steerable(conn, channel_id, posts)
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


def look_up(named: Collection[Named], channel_id: str | None) -> Statement[dict[Named, str]]:
    """The agent that each means by `parent`, `owner/name` or a name of its own owner's, if any.

    With a channel, only those that participate in it. Most mentions are such, and need no descent.
    """
    parameters = {
        "author_ids": id_array(author_id for author_id, _ in named),
        "mentions": [mention for _, mention in named],
        "channel_id": channel_id,
    }
    return Statement(
        _SQL["MeantAgents"],
        parameters,
        lambda rows: {(author_id, mention): agent_id for author_id, mention, agent_id in rows},
    )


def steered_before(conn: Connection, edited_id: str) -> SteeredBefore:
    return SteeredBefore(
        set(_SQL["NamedBefore"].column(conn, edited_id=edited_id)),
        set(_SQL["SteeredBefore"].column(conn, edited_id=edited_id)),
    )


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
        meant = _meant_agents(conn, [post], members)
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


@metrics.QUERY_SECONDS.labels("ChannelAgentMembers").time()
def _steerable(
    conn: Connection, channel_id: str, posts: Sequence[Post]
) -> tuple[list[Member], dict[Named, str]]:
    named = _named_in(posts)
    if can_look_up(named) and not any(post.asker_ids for post in posts):
        meant = look_up(named, channel_id).run(conn)
        if len(meant) == len(named):
            return [Member(agent_id, "", None) for agent_id in meant.values()], meant
    members = channel_agent_members(conn, channel_id)
    return members, _meant_agents(conn, posts, members)


def _meant_agents(
    conn: Connection, posts: Sequence[Post], members: Sequence[Member]
) -> dict[Named, str]:
    # A name that no participant has can steer nobody, so it is not worth a look-up.
    names = {member.handle for member in members} | {"parent"}
    named = [each for each in _named_in(posts) if each[1].rpartition("/")[2] in names]
    return look_up(named, None).run(conn) if named else {}


def _named_in(posts: Sequence[Post]) -> set[Named]:
    return {(post.author_id, mention) for post in posts for mention in post.mentions}
