"""Which worker gets which job, and what becomes of a job that its worker does not finish."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from compass_core.rules.setbacks import HOPELESS_SECONDS, MOST_ATTEMPTS

_LONGEST_REST_SECONDS = 60


class Taker(NamedTuple):
    """A free worker."""

    agent_id: str
    queue_ids: Sequence[str]
    most_jobs: int
    # Lately, at anything.
    has_failed: bool = False
    # So it could not answer a request.
    only_reads: bool = False

    def may_take(self, job: Any) -> bool:
        return not (job.is_request and self.only_reads) and self.agent_id not in job.barred_ids


class Patience(NamedTuple):
    """The seconds for which a worker keeps a job."""

    disconnected: float = float("inf")
    outside_turns: float = float("inf")


class Verdict(NamedTuple):
    state: str
    attempts: int
    # Set if its worker failed at it.
    error: str | None = None
    rest_seconds: float | None = None


def match(takers: Iterable[Taker], jobs: Iterable[Any]) -> dict[str, list[Any]]:
    """By agent. The takers choose in order, among rows of `ReadyJobs`."""
    left: dict[str, dict[str, Any]] = defaultdict(dict)
    for job in jobs:
        left[job.channel_id][job.message_id] = job
    picks = {}
    for taker in takers:
        mine: list[Any] = []
        in_its_queues = (left[queue_id].values() for queue_id in taker.queue_ids)
        for job in heapq.merge(*in_its_queues, key=lambda job: job.since):
            # One that has failed goes alone, so that it can take no other down with it.
            if taker.may_take(job) and not (mine and job.has_failed):
                mine.append(job)
                if job.has_failed or len(mine) >= taker.most_jobs:
                    break
        for job in mine:
            del left[job.channel_id][job.message_id]
        if mine:
            picks[taker.agent_id] = mine
    return picks


def judge(job: Any, patience: Patience) -> Verdict | None:
    """`job` is a row of `JobsOut`. None leaves it with its worker."""
    if job.has_ended:
        return Verdict(job.state, job.attempts)
    if job.is_discarded:
        return Verdict("discarded", job.attempts)
    if job.state != "held":  # It was parked, and has been retried or has lost its worker.
        return Verdict("waiting", 0)
    if job.rejected_for is not None:
        return Verdict("rejected", job.attempts, job.rejected_for)
    if job.snoozed_seconds is not None:
        return Verdict("resting", job.attempts, rest_seconds=job.snoozed_seconds)
    if job.turn_error is not None:
        return _after_failure(job, job.turn_error)
    is_gone = not job.is_fetched and job.absent_seconds >= patience.disconnected
    if not (job.is_owed and job.has_access):
        return Verdict("waiting", job.attempts)
    if job.is_in_turn:
        return _after_failure(job, "Its worker was disconnected.") if is_gone else None
    # A stream's client drops what was on its way as a turn began. A poller's turn may name nothing.
    if is_gone or not job.wants_jobs or (job.is_busy and not job.is_fetched):
        return Verdict("waiting", job.attempts)
    if not job.is_busy and job.held_seconds >= patience.outside_turns:
        return _after_failure(job, "Its worker neither acked it nor began a turn.")
    return None


def _after_failure(job: Any, error: str) -> Verdict:
    # A worker that fails at everything says nothing about the job.
    attempts = job.attempts + (job.worker_failures <= MOST_ATTEMPTS)
    is_hopeless = job.fails_alone and job.failing_seconds >= HOPELESS_SECONDS
    # Work that began before a failure may end well in an outage, so it vouches for one job at most.
    others_succeed = job.one_began_since or (job.fails_alone and job.one_ended_since)
    has_met_all = job.workers_failed >= MOST_ATTEMPTS or not job.has_untried_worker
    if attempts >= MOST_ATTEMPTS and ((others_succeed and has_met_all) or is_hopeless):
        return Verdict("parked", attempts, error)
    rest = max(min(2.0 ** min(attempts - 2, 16), _LONGEST_REST_SECONDS), job.failing_seconds / 100)
    return Verdict("resting", attempts, error, rest)
