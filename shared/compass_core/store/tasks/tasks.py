"""Creating and changing tasks."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection

from compass.v1 import task_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.ids import new_id
from compass_core.rules import task_fields as fields
from compass_core.settings import Settings
from compass_core.store.base import events
from compass_core.store.tasks import task_assignees, task_reads

_SQL = load_queries(__file__)


def create_task(
    conn: Connection, caller: Caller, request: pb.CreateTaskRequest, settings: Settings
) -> pb.Task:
    request.status = request.status or pb.TASK_STATUS_TODO
    task = {name: check(getattr(request, name)) for name, check in _checks(settings).items()}
    ref = task_assignees.requested(request) or pb.AssigneeRef()
    task["assignee_id"] = task_assignees.choose(conn, caller, ref, None, settings)
    task_id = new_id()
    number = _SQL["InsertTask"].value(conn, id=task_id, created_by=caller.id, **task)
    _SQL["AddListings"].run(conn, id=task_id, number=number, listings=_listings(task))
    events.record(conn, "task_changed", task_id)
    return task_reads.get_task(conn, task_id)


def update_task(
    conn: Connection, caller: Caller, request: pb.UpdateTaskRequest, settings: Settings
) -> pb.Task:
    checks = _checks(settings)
    changes = {f.name: checks[f.name](sent) for f, sent in request.ListFields() if f.name in checks}
    ref = task_assignees.requested(request)
    task_id = task_reads.find_id(conn, request.task_id)
    before = _SQL["LockTask"].one(conn, id=task_id)._asdict()
    task = before | changes
    if ref is not None:
        current = before["assignee_id"]
        task["assignee_id"] = task_assignees.choose(conn, caller, ref, current, settings)
    if task != before:
        _SQL["UpdateTask"].run(conn, **task)
        if _listings(task) != _listings(before):
            _SQL["DropListings"].run(conn, number=task["number"], listings=_listings(before))
            _SQL["AddListings"].run(
                conn, id=task_id, number=task["number"], listings=_listings(task)
            )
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
