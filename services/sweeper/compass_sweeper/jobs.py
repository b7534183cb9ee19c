"""The duties of queues: taking jobs back, and telling workers of those that wait."""

from collections.abc import Sequence
from functools import partial

from compass_core.broker.broker import Broker
from compass_core.db.database import Database
from compass_core.mail.announcements import Changed, JobsWaiting
from compass_core.rules.jobs import Patience
from compass_core.settings import Settings
from compass_core.store.routing import routing
from compass_core.store.work import dealing, job_reviews
from compass_sweeper.parts import Part, PartResult, Parts, around_locks

_MOST_RESTS = 5_000
_WORKERS_AT_ONCE = 1_000


class Jobs:
    def __init__(self, settings: Settings, database: Database, broker: Broker) -> None:
        self._database = database
        self._broker = broker
        self._patience = Patience(settings.timings.disconnected, settings.default_lease_seconds)
        self._parts = {duty: Parts(duty) for duty in ("offer_jobs", "review_jobs")}

    def offer_jobs(self) -> int:
        with self._database.transaction(None) as conn:
            queues = dealing.busy_queues(conn)

        def offer(queue: Part) -> PartResult:
            with self._database.transaction(queue.workspace_id) as conn:
                rested = dealing.end_rests(conn, queue.channel_id, _MOST_RESTS)
                worker_ids = routing.subscribed_agents(conn, queue.channel_id)
            if worker_ids:
                waiting = JobsWaiting(queue.channel_id, worker_ids)
                self._broker.tell_workspace(queue.workspace_id, waiting)
            return PartResult(rested)

        return self._parts["offer_jobs"].run(map(Part._make, queues), offer)

    def review_jobs(self) -> int:
        with self._database.transaction(None) as conn:
            workspace_ids = job_reviews.workspaces_with_jobs_out(conn)
        return self._parts["review_jobs"].run(map(Part, workspace_ids), self._review_workspace)

    def _review_workspace(self, part: Part) -> PartResult:
        with self._database.transaction(part.workspace_id) as conn:
            agent_ids = job_reviews.workers_with_jobs(conn)
        review = partial(self._review, part.workspace_id)
        starts = range(0, len(agent_ids), _WORKERS_AT_ONCE)
        return PartResult(
            sum(around_locks(agent_ids[at : at + _WORKERS_AT_ONCE], review) for at in starts)
        )

    def _review(self, workspace_id: str, agent_ids: Sequence[str]) -> int:
        with self._database.transaction(workspace_id) as conn:
            relieved = job_reviews.review(conn, agent_ids, self._patience)
        if relieved:
            self._broker.tell_workspace(workspace_id, Changed(list(relieved)))
        return len(relieved)
