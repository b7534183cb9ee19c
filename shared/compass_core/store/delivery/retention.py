"""Removes old messages, a channel at a time.

What is kept is judged by subtracting ranges of positions, so a kept message is not read again.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import id_array, load_queries
from compass_core.mail import positions
from compass_core.mail.positions import Positions
from compass_core.store.base import presence
from compass_core.store.messages import files
from compass_core.store.routing import routing

_SQL = load_queries(__file__)

_BATCH_MESSAGES = 1_000
_LONGEST_REVIEW = timedelta(hours=1)
_LONGEST_SLACK = timedelta(minutes=1)


class Policy(NamedTuple):
    retention: timedelta
    # After this, only a pin keeps a message.
    max_age: timedelta | None = None


class Removal(NamedTuple):
    messages: int = 0
    # Those who were still owed one of them, and whose mailboxes are now out of date.
    agent_ids: Collection[str] = ()
    has_more: bool = False


def due_channels(conn: Connection, policy: Policy, most: int) -> list[tuple[str, str]]:
    # A little late, so that a busy channel is done in batches and not at every sweep.
    age = policy.retention + min(policy.retention / 100, _LONGEST_SLACK)
    return [(row[0], row[1]) for row in _SQL["DueChannels"].rows(conn, age=age, most=most)]


def expire(conn: Connection, channel_id: str, policy: Policy) -> Removal:
    """Remove one batch of the channel's messages, unless someone else has it locked."""
    if not _SQL["TryLockChannel"].run(conn, channel_id=channel_id):
        return Removal()
    progress = _SQL["LockProgress"].one(conn, channel_id=channel_id)
    aged = _SQL["AgedAfter"].one(
        conn,
        channel_id=channel_id,
        after=progress.aged_through,
        age=policy.retention,
        most=_BATCH_MESSAGES,
    )
    removed = positions.parse(progress.removed)
    expired = _between(0, aged.through)
    stored = positions.without(expired, removed)
    unwanted, overaged_through = _judge(conn, channel_id, stored, policy)
    batch = list(islice(positions.each(unwanted), _BATCH_MESSAGES))
    doomed = _lock_unless_asking(conn, channel_id, batch, overaged_through)
    agent_ids = []
    if doomed:
        removed = positions.union(removed, positions.of(doomed))
        _SQL["DeleteJobs"].run(conn, ids=id_array(doomed.values()))
        agent_ids = _SQL["ClearPositions"].column(
            conn,
            channel_id=channel_id,
            positions=list(doomed),
            removed=positions.show(removed),
        )
        _delete(conn, doomed.values())
    has_more = _BATCH_MESSAGES in (len(batch), aged.through - progress.aged_through) or any(
        position <= overaged_through for position in doomed
    )
    review_in = None
    if positions.without(expired, removed):
        review_in = timedelta(0) if has_more else min(policy.retention, _LONGEST_REVIEW)
    _SQL["SaveProgress"].run(
        conn,
        channel_id=channel_id,
        aged_through=aged.through,
        removed=positions.show(removed),
        fresh_since=aged.fresh_since,
        review_in=review_in,
    )
    return Removal(len(doomed), agent_ids, has_more)


def _judge(
    conn: Connection, channel_id: str, stored: Positions, policy: Policy
) -> tuple[Positions, int]:
    """Which of these may go, and the position through which they are past the maximum age."""
    if stored:
        pinned = _SQL["PinnedHere"].column(conn, channel_id=channel_id)
        stored = positions.without(stored, positions.of(filter(None, pinned)))
    if not stored:
        return (), 0
    overaged_through = 0
    if policy.max_age is not None:
        overaged_through = _SQL["AgedAfter"].value(
            conn,
            channel_id=channel_id,
            after=stored[0][0] - 1,
            age=policy.max_age,
            most=_BATCH_MESSAGES,
        )
    wanted = _SQL["StillWanted"].value(conn, channel_id=channel_id, through=stored[-1][1] - 1)
    protected = positions.without(positions.parse(wanted), _between(0, overaged_through))
    return positions.without(stored, protected), overaged_through


def _lock_unless_asking(
    conn: Connection, channel_id: str, batch: list[int], overaged_through: int
) -> dict[int, str]:
    """By position, the ids of those messages that no open ask keeps."""
    if not batch:
        return {}
    rows = _SQL["LockMessagesAt"].rows(conn, channel_id=channel_id, positions=batch)
    young = id_array(row.id for row in rows if row.position > overaged_through)
    asking = set(_SQL["KeepOpenAsks"].column(conn, channel_id=channel_id, ids=young))
    return {row.position: row.id for row in rows if row.position not in asking}


def unrouted_too_long(conn: Connection, policy: Policy) -> dict[tuple[str, str], list[str]]:
    """By workspace and channel: a batch of the posts that have no position, and may go."""
    message_ids = defaultdict(list)
    for query, age in ("OldAbandonedPosts", policy.retention), ("LongHeldPosts", policy.max_age):
        for row in _SQL[query].rows(conn, age=age, most=_BATCH_MESSAGES) if age is not None else ():
            message_ids[row.workspace_id, row.channel_id].append(row.message_id)
    return message_ids


def expire_held(conn: Connection, channel_id: str, message_ids: Collection[str]) -> int:
    if not _SQL["TryLockChannel"].run(conn, channel_id=channel_id):
        return 0
    if routing.lock_channel(conn, channel_id, wait=False) is None:
        return 0
    taken = _SQL["TakeHeldPosts"].column(conn, channel_id=channel_id, ids=id_array(message_ids))
    _delete(conn, taken)
    return len(taken)


def _delete(conn: Connection, message_ids: Collection[str]) -> None:
    files.abandon(conn, message_ids)
    presence.refresh(conn, _SQL["DeleteMessages"].column(conn, ids=id_array(message_ids)))


def _between(after: int, through: int) -> Positions:
    return ((after + 1, through + 1),) if through > after else ()
