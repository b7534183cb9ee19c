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
from compass_web.console.pages.tasks.finding import STATUSES, Finder, Found
from compass_web.console.visit import Visit, page

_MOST_ON_ROADMAP = 5_000
_MOST_CHOICES = 30
_MOST_MOVED = 20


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


def _render(finder: Finder, view: str, **context: object) -> Response:
    visit = finder.visit
    return visit.render(
        f"tasks/{view}.html",
        view=view,
        filters={name: visit.query(name) for name in ("q", "assignee", "milestone")},
        statuses=STATUSES,
        search_cut_at=finder.search_cut_at,
        **context,
    )


async def _board(visit: Visit) -> Response:
    finder = await Finder.of(visit)
    found = await asyncio.gather(*(finder.find([label], PAGE_SIZE) for label in STATUSES.values()))
    # A card that was moved stays in sight, even if it is too old to be among its column's first.
    remembered = visit.request.cookies.get("compass_moved", "")
    moved = map(int, re.findall(r"[0-9]{1,10}", remembered)[-_MOST_MOVED:])
    older = await finder.among(set(moved) - {task.number for each in found for task in each.tasks})
    older.sort(key=lambda task: -task.number)
    columns = {
        status: Found(each.tasks + [task for task in older if task.status == status], each.total)
        for status, each in zip(STATUSES, found, strict=True)
    }
    return _render(finder, "board", columns=columns, is_empty=not any(each.total for each in found))


async def _list(visit: Visit) -> Response:
    finder, status = await Finder.of(visit), visit.query("status")
    found = await finder.find(
        [status] if status else STATUSES.values(), page_number(visit) * PAGE_SIZE + 1
    )
    shown = sheet(visit, found.tasks)
    return _render(
        finder,
        "list",
        sheet=shown,
        skipped=(shown.number - 1) * PAGE_SIZE,
        total=found.total,
        is_empty=not found.tasks,
    )


async def _roadmap(visit: Visit) -> Response:
    finder, left_out = await Finder.of(visit), STATUSES[pb.TASK_STATUS_CANCELED]
    counted, canceled = await asyncio.gather(
        finder.find(set(STATUSES.values()) - {left_out}, _MOST_ON_ROADMAP),
        finder.find([left_out], 1),
    )
    return _render(
        finder,
        "roadmap",
        milestones=_milestones(counted.tasks),
        cut_at=_MOST_ON_ROADMAP if counted.total > _MOST_ON_ROADMAP else 0,
        canceled=canceled.total,
        is_empty=not counted.total and not canceled.total,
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
