"""Tasks, their assignees and their comments."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, model_validator
from pydantic.alias_generators import to_snake

from compass.names import fold
from compass.v1 import task_pb2
from compass_web.tools.results import Result, compact, excerpt, fitting, page, timestamp
from compass_web.tools.session import Session
from compass_web.tools.tool import Arguments, Fields, Name, Paged, Repeatable, tool

_TEXT_CHARACTERS = 8_000


Status = Literal["TODO", "IN_PROGRESS", "BLOCKED", "DONE", "CANCELED"]
TaskId = Annotated[Name, Field(description="The task's id or its number.")]


class Assignee(Fields):
    type: Literal["USER", "AGENT"]
    id: Name = Field(description="From list_task_assignees.")

    @model_validator(mode="before")
    @classmethod
    def _is_no_bare_name(cls, given: object) -> object:
        if isinstance(given, str):
            raise ValueError('Send {"type": ..., "id": ...} as list_task_assignees gives them')
        if isinstance(given, dict):  # A model may hand back a whole entry of that list.
            listed = ("handle", "displayName", "available")
            return {name: value for name, value in given.items() if name not in listed}
        return given

    def ref(self) -> task_pb2.AssigneeRef:
        kind = task_pb2.AssigneeType.Value(f"ASSIGNEE_TYPE_{self.type}")
        return task_pb2.AssigneeRef(type=kind, id=self.id)


class Assigning(Arguments):
    assignee: Assignee | None = Field(None, description="Who should do it.")
    assignee_user_id: Name | None = Field(
        None, description="Deprecated: a person's id. Never send it together with `assignee`."
    )
    notify: bool = Field(False, description="Send the new assignee a message. Else nobody is told.")

    @model_validator(mode="after")
    def _names_one_assignee(self) -> Self:
        if self.assignee and self.assignee_user_id:
            raise ValueError("Both assignee and the legacy assigneeUserId are set. Send assignee")
        return self

    def assignee_ref(self) -> task_pb2.AssigneeRef | None:
        if self.assignee_user_id:
            return Assignee(type="USER", id=self.assignee_user_id).ref()
        return self.assignee.ref() if self.assignee else None


class ListTaskAssignees(Paged):
    query: str = Field("", description="Only those whose handle or display name contains this.")


async def list_task_assignees(session: Session, given: ListTaskAssignees) -> Result:
    """List the workspace's people and agents, with the `type` and `id` that assign a task to each.
    One that is not `available` takes no new task."""
    query = fold(given.query).removeprefix("@")
    found = [
        each
        for each in await session.client.list_task_assignees()
        if query in each.handle or query in fold(each.display_name)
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
    """List tasks, newest first, with their `totals` by status.
    get_task has the description and comments of one."""
    nobody = None if given.unassigned else ...
    end = given.offset + given.limit
    found = await session.client.list_tasks(
        assignee=given.assignee.ref() if given.assignee else nobody,
        assigned_to_me=given.assigned_to_me,
        status=given.statuses,
        milestone=given.milestone or None,
        limit=end + 1,
        with_totals=True,
    )
    listed = page("tasks", list(map(_task, found[given.offset : end])), given.offset, len(found))
    return listed | {"totals": {name.upper(): count for name, count in found.totals.items()}}


class SearchTasks(Arguments):
    query: Name = Field(description='Words, "phrases", OR and -word, or a number such as #37.')
    limit: int = Field(10, ge=1, le=50)


async def search_tasks(session: Session, given: SearchTasks) -> Result:
    """Search the titles, descriptions and comments of tasks. The best match comes first."""
    found = await session.client.search_tasks(given.query, limit=given.limit)
    return {"tasks": fitting(map(_task, found))}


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


class CreateTask(Assigning, Repeatable):
    title: Name
    description: str = ""
    status: Status = "TODO"
    milestone: str = ""
    owner_label: str = Field("", description="Free text, such as a team. It is not the assignee.")


async def create_task(session: Session, given: CreateTask) -> Result:
    """Create a task. To have its assignee start now, set `notify`."""
    task = await session.client.create_task(
        given.title,
        description=given.description,
        status=given.status,
        milestone=given.milestone,
        owner_label=given.owner_label,
        assignee=given.assignee_ref(),
        notify=given.notify,
        client_request_id=given.request_id,
    )
    return _task(task)


class UpdateTask(Assigning):
    task_id: TaskId
    title: Name | None = None
    description: str | None = None
    status: Status | None = None
    milestone: str | None = None
    owner_label: str | None = None
    unassign: bool = Field(False, description="Leave it with no assignee.")
    expected_revision: int = Field(
        0, ge=0, lt=2**63, description="Change nothing unless the task still has this `revision`."
    )
    _sent: set[str]

    @model_validator(mode="after")
    def _assigns_or_unassigns(self) -> Self:
        if self.unassign and self.assignee_ref():
            raise ValueError("unassign is set beside an assignee. Send one")
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _note_what_was_sent(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        update = validate(given)
        update._sent = set(map(to_snake, given))
        return update

    def only_null(self, name: str) -> bool:
        """Beside another of these, a null is from a client that fills in all that it leaves out."""
        sent = self._sent & {"assignee", "assignee_user_id", "unassign"}
        return name in self.model_fields_set and sent == {name} and getattr(self, name) is None


async def update_task(session: Session, given: UpdateTask) -> Result:
    """Change the fields that you send, and no others. An empty string clears a text, and
    `unassign` removes the assignee."""
    unassigns, revision = given.unassign or given.only_null("assignee"), given.expected_revision
    if given.only_null("assignee_user_id") and not unassigns:
        # That field is about people, so it never removes an agent.
        current = await session.client.get_task(given.task_id)
        if unassigns := current.assignee.type == task_pb2.ASSIGNEE_TYPE_USER:
            revision = revision or current.revision
    task = await session.client.update_task(
        given.task_id,
        title=given.title,
        description=given.description,
        status=given.status,
        milestone=given.milestone,
        owner_label=given.owner_label,
        assignee=None if unassigns else given.assignee_ref() or ...,
        expected_revision=revision or None,
        notify=given.notify,
    )
    return _task(task)


class ClaimTask(Arguments):
    task_id: TaskId


async def claim_task(session: Session, given: ClaimTask) -> Result:
    """Take a task for yourself, if nobody has it. Of several agents that try, only one succeeds."""
    return _task(await session.client.claim_task(given.task_id))


class CommentOnTask(Repeatable):
    task_id: TaskId
    text: str
    plan: bool = Field(False, description="Mark it as a plan for the work.")
    notify: bool = Field(False, description="Send each agent that it @mentions a message.")


async def comment_on_task(session: Session, given: CommentOnTask) -> Result:
    """Append a comment or a plan to a task. It cannot be rewritten: append a correction."""
    comment = await session.client.comment_on_task(
        given.task_id,
        given.text,
        plan=given.plan,
        notify=given.notify,
        client_request_id=given.request_id,
    )
    unresolved = list(comment.unresolved_mentions)
    return compact(id=comment.id, taskId=comment.task_id, unresolvedMentions=unresolved)


def _task(task: task_pb2.Task) -> Result:
    return {
        "id": task.id,
        "number": task.number,
        "revision": task.revision,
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
    tool(search_tasks, read_only=True),
    tool(get_task, read_only=True),
    tool(create_task),
    tool(update_task, destructive=True),
    tool(claim_task),
    tool(comment_on_task),
]
