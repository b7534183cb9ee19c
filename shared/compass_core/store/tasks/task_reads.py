"""Finding and listing tasks."""

from collections.abc import Collection, Sequence
from itertools import product
from unicodedata import normalize

from sqlalchemy import Connection

from compass.names import fold
from compass.v1 import task_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import InvalidArgument
from compass_core.rules import task_fields as fields
from compass_core.settings import Limits
from compass_core.store.tasks import task_assignees

_SQL = load_queries(__file__)

_WIRE_STATUSES = {stored: wire for wire, stored in fields.STATUSES.items()}


def listing(status: str, assignee_id: str | None, milestone: str | None) -> str:
    """The key of one combination of filters in `task_listings`. None is any; empty is none."""
    who = "*" if assignee_id is None else assignee_id
    return f"{status}/{who}" if milestone is None else f"{status}/{who}/{milestone.lower()}"


def id_of(conn: Connection, typed: str) -> str | None:
    task_id: str | None = _SQL["FindTask"].value(conn, **fields.parse_task(typed)._asdict())
    return task_id


def find_id(conn: Connection, typed: str) -> str:
    if (task_id := id_of(conn, typed)) is None:
        raise fields.unknown_task(typed)
    return task_id


def get_task(conn: Connection, task_id: str) -> pb.Task:
    return load_many(conn, [find_id(conn, task_id)], with_descriptions=True)[0]


def load_many(
    conn: Connection, ids: Collection[str], *, with_descriptions: bool = False
) -> list[pb.Task]:
    rows = _SQL["LoadTasks"].rows(conn, ids=id_array(ids), with_descriptions=with_descriptions)
    who = task_assignees.describe(
        conn, {each for row in rows for each in (row.assignee_id, row.created_by) if each}
    )
    return [
        pb.Task(
            id=row.id,
            number=row.number,
            title=row.title,
            description=row.description,
            status=_WIRE_STATUSES[row.status],
            milestone=row.milestone,
            owner_label=row.owner_label,
            assignee=who.get(row.assignee_id),
            created_by_account_id=row.created_by,
            created_by_handle=who[row.created_by].handle,
            created_at_unix_ms=row.created_at_unix_ms,
            updated_at_unix_ms=row.updated_at_unix_ms,
            comment_count=row.comment_count,
            revision=row.revision,
        )
        for row in rows
    ]


def list_tasks(
    conn: Connection, caller: Caller, request: pb.ListTasksRequest, limits: Limits
) -> pb.ListTasksResponse:
    paging = fields.bounded_paging("tasks", request.page_size, request.page_token)
    filters = list(product(_assignees(conn, caller, request), _milestones(request, limits)))
    listings = {
        status: list({listing(fields.stored_status(status), *each) for each in filters})
        for status in sorted(set(request.statuses) or fields.STATUSES)
    }
    ids = _SQL["ListedTasks"].column(
        conn,
        listings=[each for some in listings.values() for each in some],
        before=fields.number_after(paging, at_first=2**31),
        most=paging.most_rows,
    )
    page = paging.page(load_many(conn, ids), lambda task: str(task.number), lambda task: task)
    totals = [
        pb.TaskTotal(status=status, count=_SQL["CountListed"].value(conn, listings=some))
        for status, some in listings.items()
        if request.with_totals
    ]
    return pb.ListTasksResponse(tasks=page.items, next_page_token=page.next_token, totals=totals)


def _assignees(
    conn: Connection, caller: Caller, request: pb.ListTasksRequest
) -> Sequence[str | None]:
    if not request.HasField("assignee"):
        return [caller.id if request.assigned_to_me else None]
    if request.assigned_to_me:
        raise InvalidArgument("The request has both assignee and assigned_to_me. Send only one.")
    return task_assignees.ids_to_list(conn, caller, request.assignee)


def _milestones(request: pb.ListTasksRequest, limits: Limits) -> Sequence[str | None]:
    """Stored keys fold only case, so each encoding is asked for."""
    if not request.HasField("milestone"):
        return [None]
    typed = fields.clean_label(request.milestone, "milestone", limits)
    return [typed, normalize("NFC", typed), normalize("NFD", typed), fold(typed)]
