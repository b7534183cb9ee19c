"""Reads the event log for one caller: what it may see now, with each subject as it stands now."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection

from compass.v1 import comms_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.settings import MIB
from compass_core.store.agents.roster import PRESENCES
from compass_core.store.base import accounts, events
from compass_core.store.channels import channel_reads, groups
from compass_core.store.messages import messages, topics
from compass_core.store.tasks import task_reads

_SQL = load_queries(__file__)

_PAGE_EVENTS = 200
_PAGE_BODY_BYTES = 2 * MIB
_MOST_NUMBERED = 50_000

# By kind of event: the field of its payload that holds the subject.
_SUBJECT_FIELDS = {
    "account_changed": "account",
    "agent_workspace_changed": "workspace",
    "channel_changed": "channel",
    "channel_group_changed": "group",
    "message_posted": "message",
    "message_updated": "message",
    "task_changed": "task",
    "topic_upserted": "topic",
}


class LogHead(NamedTuple):
    epoch: int
    head: int


class Numbered(NamedTuple):
    head: int
    has_pending: bool


@dataclass(frozen=True, slots=True)
class EventPage:
    # The last seq looked at, whether or not the caller may see it.
    through: int
    rows: list[AnyRow]
    # By field and id.
    subjects: dict[tuple[str, str], Any]
    removed: dict[int, list[str]]

    def frames(self, caller_id: str) -> Iterator[pb.SubscribeCommsResponse]:
        """One at a time, because many events may each repeat one large channel."""
        for row in self.rows:
            if (payload := self._payload(row, caller_id)) is not None:
                fields = {"seq": row.seq, "at_unix_ms": row.at_unix_ms, row.kind: payload}
                yield pb.SubscribeCommsResponse(**fields)

    def _payload(self, row: AnyRow, caller_id: str) -> dict[str, Any] | None:
        detail = row.detail or {}
        if row.kind == "agent_presence_changed":
            return {
                "agent_account_id": row.subject_id,
                "presence": PRESENCES[detail.get("presence", detail["state"])],
                "activity": detail["activity"],
            }
        if not row.sees:
            was_removed = caller_id in detail.get("removed_account_ids", ())
            return {
                "channel": pb.Channel(id=row.subject_id),
                "removed_account_ids": [caller_id] * was_removed,
            }
        field = _SUBJECT_FIELDS[row.kind]
        if (subject := self.subjects.get((field, row.subject_id))) is None:
            return None
        payload = {field: subject}
        if row.kind == "channel_changed":
            removed = self.removed.get(row.seq) or detail.get("removed_account_ids", [])
            payload["removed_account_ids"] = removed[: channel_reads.MOST_LISTED_MEMBERS]
        for name in detail.keys() & {"merged_topic_id", "comment_id"}:
            payload[name] = detail[name]
        return payload


def catch_up(conn: Connection) -> LogHead:
    """Number what has committed so far, and return where the log then ends."""
    events.number_events(conn, _MOST_NUMBERED)
    return LogHead(*_SQL["LogHead"].one(conn))


def progress(conn: Connection, workspace_ids: Collection[str]) -> dict[str, Numbered]:
    rows = _SQL["EventProgress"].rows(conn, workspace_ids=id_array(workspace_ids))
    return {row.workspace_id: Numbered(row.head, row.has_pending) for row in rows}


def read_page(conn: Connection, caller: Caller, after: int) -> EventPage | None:
    """The events that follow `after`, if any. None if the log does not continue from there."""
    rows = _SQL["JudgeEvents"].rows(conn, caller_id=caller.id, after=after, most=_PAGE_EVENTS)
    if not (rows and rows[0].seq == after + 1) and not events.continues_from(conn, after):
        return None
    shown, size = [], 0
    for row in rows:
        after = row.seq
        if row.sees or row.lost_sight:
            shown.append(row)
            size += row.body_bytes or 0
            if size >= _PAGE_BODY_BYTES:
                break
    seen = [row for row in shown if row.sees]
    return EventPage(after, shown, _subjects(conn, caller, seen), _left_trees(conn, seen))


def _subjects(conn: Connection, caller: Caller, rows: list[AnyRow]) -> dict[tuple[str, str], Any]:
    wanted = defaultdict(set)
    for row in rows:
        if row.kind in _SUBJECT_FIELDS:
            wanted[_SUBJECT_FIELDS[row.kind]].add(row.subject_id)
    return {
        (field, subject.id): subject
        for field, ids in wanted.items()
        for subject in _load(conn, caller, field, list(ids))
    }


def _load(conn: Connection, caller: Caller, field: str, ids: list[str]) -> list[Any]:
    if field == "channel":
        return channel_reads.load_many(conn, caller, ids)
    if field == "task":
        return task_reads.load_many(conn, ids)
    if field == "workspace":
        return [pb.AgentWorkspace(id=each, agent_account_id=each) for each in ids]
    query, convert = {
        "account": ("AccountsById", accounts.to_account),
        "group": ("GroupsById", groups.to_group),
        "message": ("MessagesById", messages.to_message),
        "topic": ("TopicsById", topics.to_topic),
    }[field]
    return [convert(row) for row in _SQL[query].rows(conn, ids=id_array(ids))]


def _left_trees(conn: Connection, rows: list[AnyRow]) -> dict[int, list[str]]:
    """By seq: who stopped participating in a TREE channel. The log holds only their root."""
    return {
        row.seq: _SQL["LeftTree"].column(conn, channel_id=row.subject_id, root_id=root_id)
        for row in rows
        if row.kind == "channel_changed" and row.detail
        if (root_id := row.detail.get("left_subtree") or row.detail.get("old_anchor_id"))
    }
