"""Gives waiting messages their positions and finds who is owed them: the descent."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import (
    AnyRow,
    Statement,
    id_array,
    json_rows,
    load_queries,
    run_together,
)
from compass_core.ids import NO_ID
from compass_core.mail import positions
from compass_core.mail.announcements import Routed
from compass_core.mail.audiences import GROUP_MENTIONS, Post, Steers, audiences, passed_over
from compass_core.observe import metrics
from compass_core.settings import DEFAULT_HOP_BUDGET
from compass_core.store.base import spending
from compass_core.store.messages.encoded_messages import encode_row
from compass_core.store.messages.messages import to_message
from compass_core.store.routing import causes, expiry, occasions, steering
from compass_core.store.routing.batches import Batch
from compass_core.store.work import dealing, replies

_SQL = load_queries(__file__)
_DESCENT_SECONDS = metrics.QUERY_SECONDS.labels("SubscribedAgents")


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
    batch: Batch,
    hop_budget: int = DEFAULT_HOP_BUDGET,
    *,
    met_lock: bool = False,
) -> tuple[Routed | None, bool]:
    """Route what is left of a batch, in a locked channel. Also returns whether more is waiting."""
    untraced = causes.untraced(conn, batch.untraced_ids) if batch.untraced_ids else ()
    rows, subscribed, found = _take(conn, channel_id, head, batch, untraced, hop_budget)
    if not rows:
        # Another router took it, or it was all put by. Others' posts may wait behind it.
        return None, next_unrouted(conn, channel_id) is not None
    posts, jobs, messages, deadlines = [], [], [], {}
    by_agents = []
    taken = [to_message(row) for row in rows]
    requester_ids = {}
    if rows[0].has_requests:
        read_ids = {post.id: post.read_ids for post in untraced}
        requester_ids = replies.note_replies(conn, channel_id, taken, read_ids)
    for row, message in zip(rows, taken, strict=True):
        answers = (block.ask_answer for block in message.blocks if block.HasField("ask_answer"))
        asker_ids = [answer.asker_account_id for answer in answers]
        edited_id, mentions = message.edited_message_id, batch.mentions[row.seq] or set()
        if row.is_queue:  # An answer that quotes one would set the whole pool to work on it.
            mentions = mentions - GROUP_MENTIONS
        before = steering.steered_before(conn, edited_id) if edited_id else None
        if message.is_job:
            jobs.append(row)
            posts.append(Post(row.position, NO_ID, set(), []))
        elif message.reminder and not edited_id:
            # As if nobody's post had answered its author's ask.
            posts.append(Post(row.position, NO_ID, set(), [row.author_id]))
        else:
            posts.append(Post(row.position, row.author_id, mentions, asker_ids, before))
            by_agents += [row] * row.is_by_agent
        if message.deadline_unix_ms:
            deadlines[row.position] = message.deadline_unix_ms
        messages.append(encode_row(row, message))
    if purpose := rows[0].purpose_if_notifying:
        named = (batch.mentions[row.seq] or () for row in rows)
        occasions.note_posts(conn, channel_id, zip(taken, named, strict=True), purpose == "dm")
    if deadlines:
        expiry.note_deadlines(conn, channel_id, deadlines)
    steers = Steers([], [])
    if calling := [post for post in posts if post.mentions or post.asker_ids]:
        steers = steering.steer(conn, channel_id, calling, found)
    worker_ids: list[str] = []
    if jobs:
        dealing.add_jobs(conn, channel_id, jobs)
        worker_ids = subscribed_agents(conn, channel_id)
    recipients = audiences(posts, subscribed, steers)
    # Last, since these lock cursors, and a workspace's acks would all wait behind one of them.
    if requester_ids and rows[0].is_queue:
        answers_at = {
            row.position: requester_ids[row.id] for row in rows if row.id in requester_ids
        }
        recipients += dealing.owe_answers(conn, channel_id, answers_at, recipients)
    for group in steers.groups:
        _SQL["RecordGroupSteers"].run(
            conn,
            channel_id=channel_id,
            group_id=group.id,
            agent_ids=id_array(group.agent_ids),
            positions=positions.show(positions.of(group.steered_at)),
        )
    own = [
        (row.author_id, row.position) for row in by_agents if row.author_has_cursor or steers.groups
    ]
    if not_owed := [*own, *passed_over(posts, subscribed, steers)]:
        settle = "SettleOwnPostsAndGroupSteers" if steers.groups else "SettleOwnPosts"
        _SQL["DiscardOwnPosts" if met_lock else settle].run(
            conn,
            channel_id=channel_id,
            author_ids=id_array(agent_id for agent_id, _ in not_owed),
            positions=id_array(str(position) for _, position in not_owed),
        )
    span, version = (head + 1, head + len(rows)), rows[0].access_version
    may_answer = bool(rows[0].has_requests) and not all(each.is_request for each in taken)
    routed = Routed(channel_id, *span, version, recipients, messages, worker_ids, may_answer)
    return routed, rows[0].more_waiting


def subscribed_agents(conn: Connection, channel_id: str) -> list[str]:
    """The agents that have the channel in their sweep set."""
    return _subscribed(channel_id).run(conn)


def next_unrouted(conn: Connection, channel_id: str) -> Unrouted | None:
    row = _SQL["NextUnrouted"].first(conn, channel_id=channel_id)
    return None if row is None else Unrouted(*row)


def set_aside(conn: Connection, channel_id: str, seq: int) -> bool:
    """False if another router has dealt with it meanwhile."""
    return bool(_SQL["SetAside"].run(conn, channel_id=channel_id, seq=seq))


def _take(
    conn: Connection,
    channel_id: str,
    head: int,
    batch: Batch,
    untraced: Sequence[AnyRow],
    hop_budget: int,
) -> tuple[Sequence[AnyRow], list[str], steering.Found]:
    """The messages that get positions, the subscribed agents, and those that names mean."""
    if not batch.mentions:
        return [], [], steering.NONE_FOUND
    seqs = batch.countable_seqs
    limited = spending.charge_posts(conn, channel_id, seqs) if seqs else {}
    storms = causes.trace(conn, channel_id, untraced, hop_budget) if untraced else {}
    parameters = {
        "channel_id": channel_id,
        "head": head,
        "seqs": id_array(map(str, batch.mentions)),
        "unread_seqs": id_array(str(seq) for seq, read in batch.mentions.items() if read is None),
        "hop_budget": hop_budget,
        "limited": json_rows(limited),
        "storms": json_rows(storms),
    }
    can_look_up = batch.named and steering.can_look_up(batch.named)
    rows, subscribed, found = run_together(
        conn,
        # First, so that no recipient is judged by older facts than its access version.
        Statement(_SQL["TakeUnrouted"], parameters, list),
        _subscribed(channel_id) if batch.is_for_subscribers else None,
        steering.look_up(batch.named, channel_id) if can_look_up else None,
    )
    return rows, subscribed or [], found or steering.NONE_FOUND


def _subscribed(channel_id: str) -> Statement[list[str]]:
    def read(rows: Sequence[AnyRow]) -> list[str]:
        ((agent_ids, seconds),) = rows
        _DESCENT_SECONDS.observe(seconds)
        return agent_ids.split(",") if agent_ids else []

    return Statement(_SQL["SubscribedAgents"], {"channel_id": channel_id}, read)
