"""Creating and changing tasks."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection

from compass.v1 import task_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import FailedPrecondition
from compass_core.ids import new_id
from compass_core.rules import task_fields as fields
from compass_core.settings import Settings
from compass_core.store.base import events
from compass_core.store.tasks import (
    task_assignees,
    task_notices,
    task_reads,
    task_requests,
    task_search,
)

_SQL = load_queries(__file__)


def create_task(
    conn: Connection, caller: Caller, request: pb.CreateTaskRequest, settings: Settings
) -> pb.Task:
    request.status = request.status or pb.TASK_STATUS_TODO
    task = {name: check(getattr(request, name)) for name, check in _checks(settings).items()}
    task_id = new_id()
    if first_id := task_requests.made_before(conn, caller, request, task_id):
        return task_reads.get_task(conn, first_id)
    ref = task_assignees.requested(request) or pb.AssigneeRef()
    task["assignee_id"] = task_assignees.choose(conn, caller, ref, None, settings)
    number = _SQL["InsertTask"].value(conn, id=task_id, created_by=caller.id, **task)
    _SQL["AddListings"].run(conn, id=task_id, number=number, listings=_listings(task))
    task_search.index(conn, task_id)
    events.record(conn, "task_changed", task_id)
    created = task_reads.get_task(conn, task_id)
    if request.notify:
        task_notices.tell_assignee(conn, caller, created, settings)
    return created


def update_task(
    conn: Connection, caller: Caller, request: pb.UpdateTaskRequest, settings: Settings
) -> pb.Task:
    checks = _checks(settings)
    changes = {f.name: checks[f.name](sent) for f, sent in request.ListFields() if f.name in checks}
    ref = task_assignees.requested(request)
    before = _lock(conn, request.task_id)
    if request.HasField("expected_revision") and request.expected_revision != before["revision"]:
        raise FailedPrecondition(
            f"Task #{before['number']} is at revision {before['revision']}, not "
            f"{request.expected_revision}, so nothing was changed. Read it again, and decide anew."
        )
    current = before["assignee_id"]
    if ref is not None:
        changes["assignee_id"] = task_assignees.choose(conn, caller, ref, current, settings)
    updated = _save(conn, before, changes)
    if request.notify and updated.assignee.id != current:
        task_notices.tell_assignee(conn, caller, updated, settings)
    return updated


def claim_task(conn: Connection, caller: Caller, task_id: str, settings: Settings) -> pb.Task:
    before = _lock(conn, task_id)
    if (current := before["assignee_id"]) not in (None, caller.id):
        holder = task_assignees.describe(conn, [current])[current]
        raise FailedPrecondition(
            f"Task #{before['number']} is taken: {holder.handle} has it. Claim another."
        )
    me = task_assignees.choose(conn, caller, pb.AssigneeRef(id=caller.id), current, settings)
    return _save(conn, before, {"assignee_id": me})


def _lock(conn: Connection, typed: str) -> dict[str, Any]:
    return dict(_SQL["LockTask"].one(conn, id=task_reads.find_id(conn, typed))._asdict())


def _save(conn: Connection, before: dict[str, Any], changes: dict[str, Any]) -> pb.Task:
    task_id, number = before["id"], before["number"]
    if (task := before | changes) != before:
        _SQL["UpdateTask"].run(conn, **task)
        if _listings(task) != _listings(before):
            _SQL["DropListings"].run(conn, number=number, listings=_listings(before))
            _SQL["AddListings"].run(conn, id=task_id, number=number, listings=_listings(task))
        if changes.keys() & {"title", "description"}:
            task_search.index(conn, task_id)
        events.record(conn, "task_changed", task_id)
    return task_reads.get_task(conn, task_id)


def _checks(settings: Settings) -> dict[str, Callable[[Any], Any]]:
    """By field: what turns its value in a request into the one to store, or refuses it."""
    return {
        "title": fields.clean_title,
        "description": lambda text: fields.checked_text(text, "description", settings),
        "status": fields.stored_status,
        "milestone": lambda text: fields.clean_label(text, "milestone", settings),
        "owner_label": lambda text: fields.clean_label(text, "owner label", settings),
    }


def _listings(task: dict[str, Any]) -> list[str]:
    return [
        task_reads.listing(task["status"], assignee_id, milestone)
        for assignee_id in (None, task["assignee_id"] or "")
        for milestone in (None, task["milestone"])
    ]
