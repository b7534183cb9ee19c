"""Finds the tasks that the filters in a page's address ask for."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from compass.names import fold
from compass.v1 import task_pb2 as pb
from compass_client import NotFound
from compass_web.console.visit import Visit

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

_MOST_MATCHES = 200


@dataclass(frozen=True)
class Found:
    tasks: list[pb.Task]
    total: int


@dataclass(frozen=True)
class Finder:
    visit: Visit
    # The best first, before the other filters. None if nothing is searched for.
    matches: list[pb.Task] | None

    @classmethod
    async def of(cls, visit: Visit) -> "Finder":
        words = visit.query("q")
        found = await visit.client.search_tasks(words, limit=_MOST_MATCHES) if words else None
        return cls(visit, found)

    @property
    def search_cut_at(self) -> int:
        return _MOST_MATCHES if len(self.matches or ()) == _MOST_MATCHES else 0

    async def find(self, statuses: Collection[str], limit: int) -> Found:
        if self.matches is not None:
            passed = [
                task
                for task in self.matches
                if STATUSES[task.status] in statuses and self._passes(task)
            ]
            return Found(passed[:limit], len(passed))
        assignee, milestone = self.visit.query("assignee"), self.visit.query("milestone")
        tasks = await self.visit.client.list_tasks(
            assignee=None if assignee == NONE else assignee or ...,
            milestone="" if milestone == NONE else milestone or None,
            status=statuses,
            limit=limit,
            with_totals=True,
        )
        return Found(tasks, sum(tasks.totals.values()))

    async def among(self, numbers: Collection[int]) -> list[pb.Task]:
        """Those of these tasks that pass the filters."""
        if self.matches is not None:
            return [task for task in self.matches if task.number in numbers and self._passes(task)]
        tasks = await asyncio.gather(*map(self._read, numbers))
        return [task for task in tasks if task and self._passes(task)]

    async def _read(self, number: int) -> pb.Task | None:
        with suppress(NotFound):
            return await self.visit.client.get_task(number)
        return None

    def _passes(self, task: pb.Task) -> bool:
        assignee = fold(self.visit.query("assignee")).removeprefix("@")
        milestone = fold(self.visit.query("milestone"))
        handle = task.assignee.handle or NONE
        names = ("", handle, handle.removeprefix(f"{self.visit.me.handle}/"), task.assignee.id)
        return assignee in names and milestone in ("", fold(task.milestone) or NONE)
