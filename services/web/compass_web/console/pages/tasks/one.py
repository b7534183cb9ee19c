"""One task: making it, changing it and commenting on it."""

from starlette.responses import Response

from compass_client import FailedPrecondition
from compass_web.console.pages.tasks.views import NONE, STATUSES
from compass_web.console.visit import Visit, action, page


def _assignee(visit: Visit) -> str | None:
    return None if visit.field("assignee") == NONE else visit.field("assignee")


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
    )
    return visit.done(f"Task #{task.number} is created.")


async def _edit(visit: Visit) -> Response:
    task = await visit.client.get_task(visit.path("number"))

    def changed(name: str) -> str | None:
        """A field that was not touched is left out, since somebody may have changed it since."""
        old, new, current = visit.field(f"old_{name}"), visit.field(name), getattr(task, name)
        if new != old and current.splitlines() not in (old.splitlines(), new.splitlines()):
            raise FailedPrecondition(
                f"Somebody has changed the {name.replace('_', ' ')} meanwhile, so nothing was "
                "saved. Copy your text, and reload the page."
            )
        return None if new == old else new

    await visit.client.update_task(
        task,
        expected_revision=task.revision,
        title=changed("title"),
        description=changed("description"),
        milestone=changed("milestone"),
        owner_label=changed("owner_label"),
    )
    return visit.done()


async def _set_status(visit: Visit) -> Response:
    await visit.client.update_task(visit.path("number"), status=visit.field("status"))
    return visit.done()


async def _assign(visit: Visit) -> Response:
    await visit.client.update_task(visit.path("number"), assignee=_assignee(visit))
    return visit.done()


async def _comment(visit: Visit) -> Response:
    await visit.client.comment_on_task(
        visit.path("number"), visit.field("body"), plan=visit.field("kind") == "plan"
    )
    return visit.done()


async def _edit_comment(visit: Visit) -> Response:
    await visit.client.update_task_comment(visit.path("id"), visit.field("body"))
    return visit.done()


ROUTES = [
    action("/tasks", _create),
    page("/tasks/{number}", _show),
    action("/tasks/{number}", _edit),
    action("/tasks/{number}/status", _set_status),
    action("/tasks/{number}/assignee", _assign),
    action("/tasks/{number}/comments", _comment),
    action("/tasks/comments/{id}", _edit_comment),
]
