"""Gives waiting messages their positions and finds who is owed them: the descent."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core import metrics
from compass_core.mail.audiences import Member, Post, audiences, resolve_mentions
from compass_core.mail.notices import Routed
from compass_core.mentions import mentions_in
from compass_core.settings import DEFAULT_HOP_BUDGET, MIB
from compass_core.store.letters import to_letter
from compass_core.store.messages import to_message
from compass_core.store.queries import id_array, json_rows, load_queries

_SQL = load_queries(__file__)

_BATCH_BYTES = MIB


class Unrouted(NamedTuple):
    seq: int
    message_id: str


def lock_channel(conn: Connection, channel_id: str, *, wait: bool) -> int | None:
    """Become the channel's one router until commit, and return its head."""
    head: int | None = _SQL["LockHead" if wait else "TryLockHead"].value(
        conn, channel_id=channel_id
    )
    return head


def route_batch(
    conn: Connection,
    channel_id: str,
    head: int,
    most: int,
    from_seq: int = 0,
    hop_budget: int = DEFAULT_HOP_BUDGET,
) -> tuple[Routed | None, bool]:
    """Route up to `most` messages of a locked channel. Also returns whether more are waiting."""
    rows = _SQL["TakeUnrouted"].rows(
        conn,
        channel_id=channel_id,
        head=head,
        most=most,
        from_seq=from_seq,
        bytes=_BATCH_BYTES,
        hop_budget=hop_budget,
    )
    if not rows:
        # A whole batch may have been put by, and others' posts wait behind a paused flood.
        return None, next_unrouted(conn, channel_id) is not None
    posts, letters = [], []
    for row in rows:
        message = to_message(row)
        mentions = mentions_in(block.text for block in message.blocks)
        answers = (block.ask_answer for block in message.blocks if block.HasField("ask_answer"))
        asker_ids = [answer.asker_account_id for answer in answers]
        posts.append(Post(row.position, row.author_id, mentions, asker_ids))
        letters.append(to_letter(row, message))
    steered = _steer(conn, channel_id, [post for post in posts if post.mentions or post.asker_ids])
    recipients = audiences(posts, subscribed_agents(conn, channel_id), steered)
    routed = Routed(
        channel_id, head + 1, head + len(rows), rows[0].access_version, recipients, letters
    )
    return routed, rows[0].more_waiting


@metrics.QUERY_SECONDS.labels("SubscribedAgents").time()
def subscribed_agents(conn: Connection, channel_id: str) -> list[str]:
    """The agents that have the channel in their sweep set."""
    joined: str | None = _SQL["SubscribedAgents"].value(conn, channel_id=channel_id)
    return joined.split(",") if joined else []


@metrics.QUERY_SECONDS.labels("ChannelAgentMembers").time()
def channel_agent_members(conn: Connection, channel_id: str) -> list[Member]:
    """The agents that participate in the channel, subscribed or not."""
    return [Member(*row) for row in _SQL["ChannelAgentMembers"].rows(conn, channel_id=channel_id)]


def _steer(conn: Connection, channel_id: str, posts: Sequence[Post]) -> dict[int, set[str]]:
    if not posts:
        return {}
    members = channel_agent_members(conn, channel_id)
    resolved = resolve_mentions(posts, members, _meant_agents(conn, posts, members))
    _SQL["RecordSteers"].run(
        conn, channel_id=channel_id, mentions=json_rows([each._asdict() for each in resolved])
    )
    return {each.position: each.steered for each in resolved}


def _meant_agents(
    conn: Connection, posts: Sequence[Post], members: Sequence[Member]
) -> dict[tuple[str, str], str]:
    # A name that no participant has can steer nobody, so it is not worth a look-up.
    names = {member.handle for member in members} | {"parent"}
    asked = {
        (post.author_id, mention)
        for post in posts
        for mention in post.mentions
        if mention.rpartition("/")[2] in names
    }
    if not asked:
        return {}
    rows = _SQL["MeantAgents"].rows(
        conn,
        author_ids=id_array(author_id for author_id, _ in asked),
        mentions=[mention for _, mention in asked],
    )
    return {(author_id, mention): agent_id for author_id, mention, agent_id in rows if agent_id}


def next_unrouted(conn: Connection, channel_id: str) -> Unrouted | None:
    row = _SQL["NextUnrouted"].first(conn, channel_id=channel_id)
    return None if row is None else Unrouted(*row)


def set_aside(conn: Connection, channel_id: str, seq: int) -> None:
    _SQL["SetAside"].run(conn, channel_id=channel_id, seq=seq)
