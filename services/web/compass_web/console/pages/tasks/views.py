"""The board, the list and the roadmap, which share their filters."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from starlette.responses import Response

from compass.names import fold
from compass.v1 import task_pb2 as pb
from compass_web.console.pages.paging import PAGE_SIZE, page_number, sheet
from compass_web.console.visit import Visit, page

# By their value on the wire. The SDK takes these labels as they are.
STATUSES = {
    pb.TASK_STATUS_TODO: "To do",
    pb.TASK_STATUS_IN_PROGRESS: "In progress",
    pb.TASK_STATUS_BLOCKED: "Blocked",
    pb.TASK_STATUS_DONE: "Done",
    pb.TASK_STATUS_CANCELED: "Canceled",
}
# In a filter or a picker: no assignee, or no milestone.
NONE = "-"

_MOST_ON_ROADMAP = 5_000
_MOST_CHOICES = 30


@dataclass(frozen=True)
class Milestone:
    name: str
    # Those that are not done come first.
    tasks: list[pb.Task]

    @property
    def done(self) -> int:
        return sum(task.status == pb.TASK_STATUS_DONE for task in self.tasks)


def _milestones(tasks: Iterable[pb.Task]) -> list[Milestone]:
    """In natural order, so that v2 precedes v10, and with the tasks that have none at the end."""
    groups: dict[str, list[pb.Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: (task.status == pb.TASK_STATUS_DONE, task.number)):
        groups[fold(task.milestone)].append(task)

    def order(name: str) -> tuple[bool, str]:
        return not name, re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)

    return [Milestone(groups[key][0].milestone, groups[key]) for key in sorted(groups, key=order)]


async def _find(visit: Visit, statuses: Iterable[str], limit: int) -> list[pb.Task]:
    assignee, milestone = visit.query("assignee"), visit.query("milestone")
    return await visit.client.list_tasks(
        assignee=None if assignee == NONE else assignee or ...,
        milestone="" if milestone == NONE else milestone or None,
        status=statuses,
        limit=limit,
    )


def _render(visit: Visit, view: str, **context: object) -> Response:
    filters = {name: visit.query(name) for name in ("assignee", "milestone")}
    return visit.render(
        f"tasks/{view}.html", view=view, filters=filters, statuses=STATUSES, **context
    )


async def _board(visit: Visit) -> Response:
    columns = await asyncio.gather(
        *(_find(visit, [status], PAGE_SIZE + 1) for status in STATUSES.values())
    )
    return _render(visit, "board", columns=columns, most=PAGE_SIZE, is_empty=not any(columns))


async def _list(visit: Visit) -> Response:
    status = visit.query("status")
    tasks = await _find(visit, [status] if status else [], page_number(visit) * PAGE_SIZE + 1)
    return _render(visit, "list", sheet=sheet(visit, tasks), is_empty=not tasks)


async def _roadmap(visit: Visit) -> Response:
    counted = [label for status, label in STATUSES.items() if status != pb.TASK_STATUS_CANCELED]
    tasks = await _find(visit, counted, _MOST_ON_ROADMAP + 1)
    return _render(
        visit,
        "roadmap",
        milestones=_milestones(tasks[:_MOST_ON_ROADMAP]),
        cut_at=_MOST_ON_ROADMAP if len(tasks) > _MOST_ON_ROADMAP else 0,
        is_empty=not tasks,
    )


async def _choices(visit: Visit) -> Response:
    """The inside of an open picker, so that no page carries every agent's name."""
    words = fold(visit.query("q")).replace("@", "").split()
    found = [
        each
        for each in await visit.client.list_task_assignees()
        if all(word in fold(f"{each.handle} {each.display_name}") for word in words)
    ]
    # A whole name comes before longer ones that contain it, since Enter takes the first.
    found.sort(
        key=lambda each: (
            each.handle.rpartition("/")[2] not in words,
            each.type,
            each.handle != visit.me.handle,
            each.handle,
        )
    )
    return visit.render(
        "tasks/choices.html",
        choices=found[:_MOST_CHOICES],
        more=max(len(found) - _MOST_CHOICES, 0),
        is_filter=visit.query("for") == "filter",
    )


ROUTES = [
    page("/tasks", _board),
    page("/tasks/list", _list),
    page("/tasks/roadmap", _roadmap),
    page("/tasks/assignees", _choices),
]
