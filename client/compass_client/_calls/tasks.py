"""Tasks, their assignees and their comments."""

import uuid
from collections.abc import Iterable
from types import EllipsisType

from compass.names import choice_letters
from compass.v1 import task_pb2
from compass_client._calls.base import Calls, is_id, listed
from compass_client._errors import InvalidArgument

# A Task, its id, or its number: 12, "12" or "#12".
TaskRef = task_pb2.Task | int | str
# A handle (`name` or `owner/name`), an id, an Assignee, an AssigneeRef, or None for nobody.
AssigneeLike = task_pb2.Assignee | task_pb2.AssigneeRef | str | None

_MOST_PER_PAGE = 1_000
_STATUS_NAMES = {
    value: name.removeprefix("TASK_STATUS_").lower()
    for name, value in task_pb2.TaskStatus.items()
    if value
}


class TaskList(list[task_pb2.Task]):
    def __init__(self) -> None:
        # If asked for: by status, how many tasks match, beyond the limit too.
        self.totals: dict[str, int] = {}


class TaskCalls(Calls):
    async def create_task(
        self,
        title: str,
        *,
        description: str = "",
        status: str = "todo",
        milestone: str = "",
        owner_label: str = "",
        assignee: AssigneeLike = None,
        notify: bool = False,
        client_request_id: str = "",
    ) -> task_pb2.Task:
        """A status is `todo`, `in_progress`, `blocked`, `done` or `canceled`.

        With `notify`, the assignee gets a message. `client_request_id` is as for `post`.
        """
        request = task_pb2.CreateTaskRequest(
            title=title,
            description=description,
            status=_status(status),
            milestone=milestone,
            owner_label=owner_label,
            assignee=_assignee(assignee),
            notify=notify,
            client_request_id=client_request_id or uuid.uuid4().hex,
        )
        return (await self._call(self._connection.tasks.CreateTask, request)).task

    async def update_task(
        self,
        task: TaskRef,
        *,
        title: str | None = None,
        description: str | None = None,
        status: str | None = None,
        milestone: str | None = None,
        owner_label: str | None = None,
        assignee: AssigneeLike | EllipsisType = ...,
        expected_revision: int | None = None,
        notify: bool = False,
    ) -> task_pb2.Task:
        """Change what is given. An empty string clears a text, and `assignee=None` unassigns.

        Raises FailedPrecondition if the task is no longer at `expected_revision`.
        """
        request = task_pb2.UpdateTaskRequest(
            task_id=_task_id(task),
            title=title,
            description=description,
            status=None if status is None else _status(status),
            milestone=milestone,
            owner_label=owner_label,
            assignee=None if assignee is ... else _assignee(assignee),
            expected_revision=expected_revision,
            notify=notify,
        )
        return (await self._call(self._connection.tasks.UpdateTask, request)).task

    async def claim_task(self, task: TaskRef) -> task_pb2.Task:
        """Take it for oneself. Raises FailedPrecondition if somebody else has it."""
        request = task_pb2.ClaimTaskRequest(task_id=_task_id(task))
        return (await self._call(self._connection.tasks.ClaimTask, request)).task

    async def search_tasks(self, query: str, *, limit: int = 50) -> list[task_pb2.Task]:
        """The best matches in titles, descriptions, comments and numbers, at most 200."""
        request = task_pb2.SearchTasksRequest(query=query, limit=limit)
        return list((await self._call(self._connection.tasks.SearchTasks, request)).tasks)

    async def get_task(self, task: TaskRef) -> task_pb2.Task:
        request = task_pb2.GetTaskRequest(task_id=_task_id(task))
        return (await self._call(self._connection.tasks.GetTask, request)).task

    async def list_tasks(
        self,
        *,
        assignee: AssigneeLike | EllipsisType = ...,
        assigned_to_me: bool = False,
        status: Iterable[str] = (),
        milestone: str | None = None,
        limit: int | None = None,
        with_totals: bool = False,
    ) -> TaskList:
        """Newest first, without descriptions. `status` is one or several.

        `assignee=None` finds the unassigned tasks, and `milestone=""` those with no milestone.
        """
        request = task_pb2.ListTasksRequest(
            assignee=None if assignee is ... else _assignee(assignee),
            assigned_to_me=assigned_to_me,
            statuses=map(_status, listed(status)),
            milestone=milestone,
            page_size=0 if limit is None else min(max(limit, 1), _MOST_PER_PAGE),
            with_totals=with_totals,
        )
        tasks = TaskList()
        async for page in self._pages(self._connection.tasks.ListTasks, request):
            tasks += page.tasks
            tasks.totals |= {_STATUS_NAMES[each.status]: each.count for each in page.totals}
            request.with_totals = False
            if limit is not None and len(tasks) >= limit:
                del tasks[limit:]
                break
        return tasks

    async def list_task_assignees(self) -> list[task_pb2.Assignee]:
        """The members, then every agent with a grant here. Only `available` ones take new tasks."""
        request = task_pb2.ListTaskAssigneesRequest()
        pages = self._pages(self._connection.tasks.ListTaskAssignees, request)
        return [assignee async for page in pages for assignee in page.assignees]

    async def comment_on_task(
        self,
        task: TaskRef,
        body: str,
        *,
        plan: bool = False,
        notify: bool = False,
        client_request_id: str = "",
    ) -> task_pb2.TaskComment:
        """With `notify`, each agent that it mentions is steered."""
        request = task_pb2.AddTaskCommentRequest(
            task_id=_task_id(task),
            body=body,
            notify=notify,
            client_request_id=client_request_id or uuid.uuid4().hex,
        )
        if plan:
            request.kind = task_pb2.TASK_COMMENT_KIND_PLAN
        method = self._connection.tasks.AddTaskComment
        return (await self._call(method, request)).comment

    async def update_task_comment(
        self, comment: task_pb2.TaskComment | str, body: str
    ) -> task_pb2.TaskComment:
        """Rewrite one's own comment or plan. Only a person may."""
        request = task_pb2.UpdateTaskCommentRequest(
            comment_id=comment if isinstance(comment, str) else comment.id, body=body
        )
        return (await self._call(self._connection.tasks.UpdateTaskComment, request)).comment

    async def list_task_comments(self, task: TaskRef) -> list[task_pb2.TaskComment]:
        """Comments and plans, oldest first."""
        request = task_pb2.ListTaskCommentsRequest(task_id=_task_id(task))
        pages = self._pages(self._connection.tasks.ListTaskComments, request)
        return [comment async for page in pages for comment in page.comments]


def _task_id(task: TaskRef) -> str:
    return task.id if isinstance(task, task_pb2.Task) else str(task)


def _assignee(who: AssigneeLike) -> task_pb2.AssigneeRef:
    if isinstance(who, task_pb2.AssigneeRef):
        return who
    if isinstance(who, task_pb2.Assignee):
        return task_pb2.AssigneeRef(type=who.type, id=who.id)
    return (
        task_pb2.AssigneeRef(id=who)
        if who and is_id(who)
        else task_pb2.AssigneeRef(handle=who or "")
    )


def _status(typed: str) -> "task_pb2.TaskStatus.ValueType":
    known = {name: value for value, name in _STATUS_NAMES.items()}
    for name, value in known.items():
        if choice_letters(typed) == choice_letters(name):
            return value
    raise InvalidArgument(f"{typed!r} is not a task status. Use one of: {', '.join(known)}.")
