"""The event log: mutations record events, which are numbered once they have committed."""

import json
from collections.abc import Collection
from datetime import timedelta
from typing import Literal

from sqlalchemy import Connection

from compass_core.db.queries import id_array, load_queries
from compass_core.errors import FailedPrecondition

_SQL = load_queries(__file__)

EventKind = Literal[
    "account_changed",
    "agent_presence_changed",
    "agent_workspace_changed",
    "channel_changed",
    "channel_group_changed",
    "message_posted",
    "message_updated",
    "task_changed",
    "topic_upserted",
]


def record(conn: Connection, kind: EventKind, subject_id: str, **detail: object) -> None:
    """`detail` is for what a reader cannot learn later, such as who lost sight of the subject."""
    _SQL["RecordEvent"].run(
        conn, kind=kind, subject_id=subject_id, detail=json.dumps(detail) if detail else None
    )


def record_tree_changes(conn: Connection, anchor_ids: Collection[str], **detail: object) -> None:
    """Record that the participants changed in every TREE channel on these agents."""
    if anchor_ids:
        _SQL["RecordTreeChanges"].run(
            conn, anchor_ids=id_array(anchor_ids), detail=json.dumps(detail)
        )


def number_events(conn: Connection, most: int) -> int:
    """Move committed events of the current workspace into its log, and return how many."""
    # A statement of its own, so that the next one sees what the lock's last holder did.
    _SQL["LockEventHead"].run(conn)
    return int(_SQL["NumberEvents"].value(conn, most=most))


def prune_events(conn: Connection, age: timedelta, most: int) -> int:
    """Drop old events from the start of the log, never leaving a gap, and return how many."""
    _SQL["LockEventHead"].run(conn)
    return int(_SQL["PruneEvents"].value(conn, age=age, most=most))


def drop_overtaken_presence(conn: Connection, age: timedelta, most: int) -> int:
    """Of the next `most` events: those of that age whose agent's presence has changed again."""
    _SQL["LockEventHead"].run(conn)
    return int(_SQL["DropOvertakenPresence"].value(conn, age=age, most=most))


def continues_from(conn: Connection, seq: int) -> bool:
    """False if what followed `seq` is pruned, or `seq` itself was lost in a rewind."""
    return bool(_SQL["ContinuesFrom"].value(conn, seq=seq))


def snapshot_bound(conn: Connection, snapshot_seq: int) -> int:
    """The event to bound a read by, or 0 if everything that exists now belongs in it."""
    if not snapshot_seq:
        return 0
    log = _SQL["LogExtent"].one(conn)
    if snapshot_seq < log.pruned_through:
        raise FailedPrecondition(
            f"The snapshot_seq {snapshot_seq} is older than the event log, which goes back to "
            f"{log.pruned_through}. Use a newer one, or 0."
        )
    return snapshot_seq if snapshot_seq <= log.head else 0
