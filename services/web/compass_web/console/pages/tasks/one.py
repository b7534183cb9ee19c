"""One task: making it, changing it and commenting on it."""

from starlette.responses import Response

from compass_client import NotFound
from compass_web.console.pages.tasks.finding import NONE, STATUSES
from compass_web.console.visit import Visit, action, page


def _assignee(visit: Visit) -> str | None:
    return None if visit.field("assignee") == NONE else visit.field("assignee")


def _tells_agent(visit: Visit) -> bool:
    return bool(visit.field("tell")) and "/" in visit.field("assignee")


async def _show(visit: Visit) -> Response:
    task = await visit.client.get_task(visit.path("number"))
    comments = await visit.client.list_task_comments(task)
    return visit.render("tasks/one.html", task=task, comments=comments, statuses=STATUSES)


async def _create(visit: Visit) -> Response:
    task = await visit.client.create_task(
        visit.field("title"),
        description=visit.field("description"),
        milestone=visit.field("milestone"),
        owner_label=visit.field("owner_label"),
        assignee=_assignee(visit),
        notify=_tells_agent(visit),
        client_request_id=visit.request_id,
    )
    told = f", and {task.assignee.handle} is told" if _tells_agent(visit) else ""
    return visit.done(f"Task #{task.number} is created{told}.")


async def _edit(visit: Visit) -> Response:
    task = await visit.client.get_task(visit.path("number"))
    edits = visit.edits(
        title=task.title,
        description=task.description,
        milestone=task.milestone,
        owner_label=task.owner_label,
    )
    await visit.client.update_task(
        task,
        expected_revision=task.revision,
        title=edits.get("title"),
        description=edits.get("description"),
        milestone=edits.get("milestone"),
        owner_label=edits.get("owner_label"),
    )
    return visit.done()


async def _set_status(visit: Visit) -> Response:
    await visit.client.update_task(visit.path("number"), status=visit.field("status"))
    return visit.done()


async def _assign(visit: Visit) -> Response:
    tells = _tells_agent(visit)
    task = await visit.client.update_task(
        visit.path("number"), assignee=_assignee(visit), notify=tells
    )
    return visit.done(f"{task.assignee.handle} is told of task #{task.number}." if tells else "")


async def _comment(visit: Visit) -> Response:
    await visit.client.comment_on_task(
        visit.path("number"),
        visit.field("body"),
        plan=visit.field("kind") == "plan",
        client_request_id=visit.request_id,
    )
    return visit.done()


async def _edit_comment(visit: Visit) -> Response:
    comments = await visit.client.list_task_comments(visit.path("number"))
    comment = next((each for each in comments if each.id == visit.path("id")), None)
    if comment is None:
        raise NotFound("This task has no such comment.")
    if edits := visit.edits(body=comment.body):
        await visit.client.update_task_comment(comment, edits["body"])
    return visit.done()


ROUTES = [
    action("/tasks", _create),
    page("/tasks/{number}", _show),
    action("/tasks/{number}", _edit),
    action("/tasks/{number}/status", _set_status),
    action("/tasks/{number}/assignee", _assign),
    action("/tasks/{number}/comments", _comment),
    action("/tasks/{number}/comments/{id}", _edit_comment),
]
