"""The comments and plans of a task."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from compass.v1 import task_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, load_queries
from compass_core.errors import InvalidArgument, NotFound, PermissionDenied
from compass_core.ids import new_id, parse_id
from compass_core.rules import task_fields as fields
from compass_core.rules.names import quoted
from compass_core.rules.paging import Page
from compass_core.settings import MIB, Limits
from compass_core.store.base import events
from compass_core.store.tasks import (
    task_assignees,
    task_notices,
    task_reads,
    task_requests,
    task_search,
)

_SQL = load_queries(__file__)

# With the one comment that may cross it, a page stays under gRPC's 4 MiB.
_PAGE_BODY_BYTES = MIB


def check_comment(request: pb.AddTaskCommentRequest, limits: Limits) -> None:
    if request.kind not in pb.TaskCommentKind.values():
        raise InvalidArgument(f"{request.kind} is not a kind of comment. Use COMMENT or PLAN.")
    _checked_body(request.body, limits)


def add_comment(
    conn: Connection,
    caller: Caller,
    request: pb.AddTaskCommentRequest,
    to_notify: Collection[str],
    limits: Limits,
) -> pb.TaskComment:
    """The request has passed `check_comment`, and `to_notify` are mentions in it."""
    task_id, comment_id = task_reads.find_id(conn, request.task_id), new_id()
    request.task_id = task_id  # A repeat may name it another way.
    if first_id := task_requests.made_before(conn, caller, request, comment_id):
        (comment,) = _to_comments(conn, _SQL["CommentById"].rows(conn, id=first_id))
    else:
        row = _SQL["AppendComment"].one(
            conn,
            id=comment_id,
            task_id=task_id,
            author_id=caller.id,
            is_plan=request.kind == pb.TASK_COMMENT_KIND_PLAN,
            body=request.body,
        )
        comment = _changed(conn, row)
    if to_notify:
        (task,) = task_reads.load_many(conn, [task_id])
        comment.unresolved_mentions[:] = task_notices.tell_mentioned(
            conn, caller, task, request.body, to_notify, limits, is_repeat=bool(first_id)
        )
    return comment


def update_comment(
    conn: Connection, caller: Caller, request: pb.UpdateTaskCommentRequest, limits: Limits
) -> pb.TaskComment:
    if not caller.is_person:
        raise PermissionDenied(
            "Only a person may rewrite a comment or a plan. Append a correction instead."
        )
    body = _checked_body(request.body, limits)
    row = _SQL["RewriteComment"].first(
        conn, id=parse_id(request.comment_id), author_id=caller.id, body=body
    )
    if row is None:
        raise NotFound(
            f"You have no comment {quoted(request.comment_id)} in this workspace. Check its id; "
            "to correct somebody else's, append a comment."
        )
    return _changed(conn, row)


def list_comments(conn: Connection, request: pb.ListTaskCommentsRequest) -> Page[pb.TaskComment]:
    task_id = task_reads.find_id(conn, request.task_id)
    paging = fields.bounded_paging(f"comments-{task_id}", request.page_size, request.page_token)
    rows = _SQL["CommentsThatFit"].rows(
        conn,
        task_id=task_id,
        after=fields.number_after(paging, at_first=0),
        most=paging.size,
        most_bytes=_PAGE_BODY_BYTES,
    )
    has_more = rows and rows[-1].ordinal < rows[-1].comment_count
    token = paging.token_after(str(rows[-1].ordinal)) if has_more else ""
    return Page(_to_comments(conn, rows), token)


def _checked_body(body: str, limits: Limits) -> str:
    if not body.strip():
        raise InvalidArgument("The comment is blank. Give it some text.")
    return fields.checked_text(body, "comment", limits)


def _changed(conn: Connection, row: AnyRow) -> pb.TaskComment:
    task_search.index(conn, row.task_id, row.ordinal)
    events.record(conn, "task_changed", row.task_id, comment_id=row.id)
    return _to_comments(conn, [row])[0]


def _to_comments(conn: Connection, rows: Sequence[AnyRow]) -> list[pb.TaskComment]:
    authors = task_assignees.describe(conn, {row.author_id for row in rows})
    return [
        pb.TaskComment(
            id=row.id,
            task_id=row.task_id,
            kind=pb.TASK_COMMENT_KIND_PLAN if row.is_plan else pb.TASK_COMMENT_KIND_COMMENT,
            body=row.body,
            author_account_id=row.author_id,
            author_handle=authors[row.author_id].handle,
            created_at_unix_ms=int(row.created_at.timestamp() * 1000),
            edited_at_unix_ms=int(row.edited_at.timestamp() * 1000) if row.edited_at else 0,
        )
        for row in rows
    ]
