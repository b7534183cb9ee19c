"""Tasks, their assignees and their comments."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from compass.v1 import task_pb2
from compass_web.tools.results import Result, compact, excerpt, page, timestamp
from compass_web.tools.session import Session
from compass_web.tools.tool import Arguments, Fields, Name, Paged, tool

_TEXT_CHARACTERS = 8_000


def _as_constant(typed: object) -> object:
    """`in progress` is IN_PROGRESS."""
    return "_".join(typed.upper().replace("-", " ").split()) if isinstance(typed, str) else typed


Status = Annotated[
    Literal["TODO", "IN_PROGRESS", "BLOCKED", "DONE", "CANCELED"], BeforeValidator(_as_constant)
]
TaskId = Annotated[Name, Field(description="The task's id or its number.")]


class Assignee(Fields):
    type: Annotated[Literal["USER", "AGENT"], BeforeValidator(_as_constant)]
    id: Name = Field(description="From list_task_assignees.")

    @model_validator(mode="before")
    @classmethod
    def _is_no_bare_name(cls, given: object) -> object:
        if isinstance(given, str):
            raise ValueError('Send {"type": ..., "id": ...} as list_task_assignees gives them')
        return given

    def ref(self) -> task_pb2.AssigneeRef:
        kind = task_pb2.AssigneeType.Value(f"ASSIGNEE_TYPE_{self.type}")
        return task_pb2.AssigneeRef(type=kind, id=self.id)


class Assigning(Arguments):
    assignee: Assignee | None = Field(
        None, description="Who should do it, or null for nobody. It starts and tells nobody."
    )
    assignee_user_id: Name | None = Field(
        None, description="Deprecated: a person's id. Never send it together with `assignee`."
    )

    @model_validator(mode="after")
    def _names_one_assignee(self) -> Self:
        if {"assignee", "assignee_user_id"} <= self.model_fields_set:
            raise ValueError("Both assignee and the legacy assigneeUserId are set. Send assignee")
        return self

    @property
    def assigns(self) -> bool:
        return bool({"assignee", "assignee_user_id"} & self.model_fields_set)

    def assignee_ref(self) -> task_pb2.AssigneeRef | None:
        if self.assignee_user_id:
            return Assignee(type="USER", id=self.assignee_user_id).ref()
        return self.assignee.ref() if self.assignee else None


class ListTaskAssignees(Paged):
    query: str = Field("", description="Only those whose handle or display name contains this.")


async def list_task_assignees(session: Session, given: ListTaskAssignees) -> Result:
    """List the workspace's people and agents, with the `type` and `id` that assign a task to each.
    One that is not `available` takes no new task."""
    query = given.query.strip().removeprefix("@").casefold()
    found = [
        each
        for each in await session.client.list_task_assignees()
        if query in each.handle or query in each.display_name.casefold()
    ]
    chosen = found[given.offset : given.offset + given.limit]
    return page("assignees", list(map(_assignee, chosen)), given.offset, len(found))


class ListTasks(Paged):
    assigned_to_me: bool = Field(False, description="Only your own tasks.")
    assignee: Assignee | None = Field(None, description="Only the tasks of this person or agent.")
    unassigned: bool = Field(False, description="Only tasks that nobody has.")
    statuses: list[Status] = Field([], description="Only tasks with one of these.")
    milestone: str = ""

    @model_validator(mode="after")
    def _filters_by_one_assignee(self) -> Self:
        if self.assigned_to_me + self.unassigned + bool(self.assignee) > 1:
            raise ValueError("assignedToMe, assignee and unassigned exclude each other. Send one")
        return self


async def list_tasks(session: Session, given: ListTasks) -> Result:
    """List tasks, newest first. get_task has the description and comments of one."""
    nobody = None if given.unassigned else ...
    end = given.offset + given.limit
    found = await session.client.list_tasks(
        assignee=given.assignee.ref() if given.assignee else nobody,
        assigned_to_me=given.assigned_to_me,
        status=given.statuses,
        milestone=given.milestone or None,
        limit=end + 1,
    )
    return page("tasks", list(map(_task, found[given.offset : end])), given.offset, len(found))


class GetTask(Paged):
    task_id: TaskId
    text_offset: int = Field(
        0, ge=0, description="Characters to skip in each text, to read past `charactersLeft`."
    )


async def get_task(session: Session, given: GetTask) -> Result:
    """Read a task with its description, and a page of its comments and plans, oldest first."""
    task = await session.client.get_task(given.task_id)
    comments = await session.client.list_task_comments(task) if task.comment_count else []
    chosen = [
        {
            "from": each.author_handle,
            "at": timestamp(each.created_at_unix_ms),
            **compact(plan=each.kind == task_pb2.TASK_COMMENT_KIND_PLAN),
            **excerpt("text", each.body, _TEXT_CHARACTERS, given.text_offset),
        }
        for each in comments[given.offset : given.offset + given.limit]
    ]
    return {
        **_task(task),
        "createdBy": task.created_by_handle,
        **excerpt("description", task.description, _TEXT_CHARACTERS, given.text_offset),
        **page("comments", chosen, given.offset, len(comments)),
    }


class CreateTask(Assigning):
    title: Name
    description: str = ""
    status: Status = "TODO"
    milestone: str = ""
    owner_label: str = Field("", description="Free text, such as a team. It is not the assignee.")


async def create_task(session: Session, given: CreateTask) -> Result:
    """Create a task. To have its assignee start now, also send it a message."""
    task = await session.client.create_task(
        given.title,
        description=given.description,
        status=given.status,
        milestone=given.milestone,
        owner_label=given.owner_label,
        assignee=given.assignee_ref(),
    )
    return _task(task)


class UpdateTask(Assigning):
    task_id: TaskId
    title: Name | None = None
    description: str | None = None
    status: Status | None = None
    milestone: str | None = None
    owner_label: str | None = None


async def update_task(session: Session, given: UpdateTask) -> Result:
    """Change the fields that you send, and no others. An empty string clears a text, and
    `assignee: null` unassigns the task."""
    task = await session.client.update_task(
        given.task_id,
        title=given.title,
        description=given.description,
        status=given.status,
        milestone=given.milestone,
        owner_label=given.owner_label,
        assignee=given.assignee_ref() if given.assigns else ...,
    )
    return _task(task)


class CommentOnTask(Arguments):
    task_id: TaskId
    text: str
    plan: bool = Field(False, description="Mark it as a plan for the work.")


async def comment_on_task(session: Session, given: CommentOnTask) -> Result:
    """Append a comment or a plan to a task. It cannot be rewritten: append a correction."""
    comment = await session.client.comment_on_task(given.task_id, given.text, plan=given.plan)
    return {"id": comment.id, "taskId": comment.task_id}


def _task(task: task_pb2.Task) -> Result:
    return {
        "id": task.id,
        "number": task.number,
        "title": task.title,
        "status": task_pb2.TaskStatus.Name(task.status).removeprefix("TASK_STATUS_"),
        "assignee": _assignee(task.assignee) if task.HasField("assignee") else None,
        **compact(
            milestone=task.milestone, ownerLabel=task.owner_label, commentCount=task.comment_count
        ),
    }


def _assignee(who: task_pb2.Assignee) -> Result:
    return {
        "type": task_pb2.AssigneeType.Name(who.type).removeprefix("ASSIGNEE_TYPE_"),
        "id": who.id,
        "handle": who.handle,
        **compact(displayName=who.display_name),
        "available": who.available,
    }


TOOLS = [
    tool(list_task_assignees, read_only=True),
    tool(list_tasks, read_only=True),
    tool(get_task, read_only=True),
    tool(create_task),
    tool(update_task, destructive=True),
    tool(comment_on_task),
]
