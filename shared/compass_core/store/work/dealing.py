"""Gives a queue's jobs to free workers. From then on each is a deliver that its worker is owed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import AnyRow, id_array, json_rows, load_queries
from compass_core.ids import new_id
from compass_core.mail import positions
from compass_core.mail.records import Audience, EncodedMessage, LogPosition
from compass_core.rules.jobs import Taker, match
from compass_core.store.messages.encoded_messages import load_encoded

_SQL = load_queries(__file__)

_MOST_JOBS_OF_QUEUE = 2_000
# Some job suits one of so many.
_MOST_NAMED_TAKERS = 16
_MOST_ROUNDS = 3
_WAIT_FOR_ANOTHER = timedelta(seconds=10)


class Deal(NamedTuple):
    # By agent id: rows of `ReadyJobs`. There are none for one that turned out not to be free.
    jobs: dict[str, list[AnyRow]]
    access_version: int


def add_jobs(conn: Connection, channel_id: str, routed: Sequence[AnyRow]) -> None:
    """`routed` are rows of `TakeUnrouted`."""
    jobs = [(row.id, row.position, row.author_id, new_id(), row.queued_at) for row in routed]
    _SQL["AddJobs"].run(conn, channel_id=channel_id, jobs=json_rows(jobs))


def owe_answers(
    conn: Connection, channel_id: str, requester_ids: Mapping[int, str], steered: Sequence[Audience]
) -> list[Audience]:
    """Makes the answers at these positions delivers to their requesters, unless they are steers."""
    steers = {agent_id: each.steers for each in steered for agent_id in each.agent_ids}
    owed = defaultdict(list)
    for position, requester_id in requester_ids.items():
        if not positions.contains(steers.get(requester_id, ()), position):
            owed[requester_id].append(position)
    owing = json_rows({each: positions.show(positions.of(some)) for each, some in owed.items()})
    agent_ids = set(_SQL["OweAnswers"].column(conn, channel_id=channel_id, owing=owing))
    # A person is owed nothing, but is named so that their wait is woken.
    return [
        Audience([each], False, (), positions.of(some if each in agent_ids else ()))
        for each, some in owed.items()
    ]


def deal(conn: Connection, takers: Sequence[Taker], *, by_fetch: bool) -> Deal:
    """Earlier takers are served first."""
    dealt: dict[str, list[AnyRow]] = {}
    versions = []
    for spread in False, True:
        left = [each for each in takers if each.has_failed == spread]
        rights_are_known = False
        for _ in range(_MOST_ROUNDS):
            ready = _ready_jobs(conn, left, spread) if left else ()
            if not rights_are_known and any(job.is_request for job in ready):
                left, rights_are_known = _with_rights(conn, left), True
                if any(each.only_reads for each in left):
                    ready = _ready_jobs(conn, left, spread)
            if not (picks := match(left, ready)):
                break
            chosen = {job.message_id: agent_id for agent_id, jobs in picks.items() for job in jobs}
            rows = _SQL["Deal"].rows(conn, picks=json_rows(chosen), by_fetch=by_fetch)
            versions += [row.access_version for row in rows[:1]]
            given = {row.message_id for row in rows}
            for agent_id, jobs in picks.items():
                dealt[agent_id] = [job for job in jobs if job.message_id in given]
            if len(given) == len(ready):
                break
            left = [each for each in left if each.agent_id not in picks]
    return Deal(dealt, min(versions, default=0))


def deal_to_streams(conn: Connection, takers: Sequence[Taker]) -> tuple[Deal, list[EncodedMessage]]:
    """With the jobs' messages, as far as they fit in one load."""
    dealt = deal(conn, takers, by_fetch=False)
    jobs = [LogPosition(j.channel_id, j.position) for some in dealt.jobs.values() for j in some]
    return dealt, list(load_encoded(conn, jobs).values()) if jobs else []


def _ready_jobs(conn: Connection, takers: Sequence[Taker], spread: bool) -> Sequence[AnyRow]:
    by_queue = defaultdict(list)
    for taker in takers:
        for queue_id in taker.queue_ids:
            by_queue[queue_id].append(taker)
    queues = [
        {
            "id": queue_id,
            "most": min(sum(each.most_jobs for each in some), _MOST_JOBS_OF_QUEUE),
            "taker_ids": _first_ids(some),
            "answerer_ids": _first_ids(each for each in some if not each.only_reads),
        }
        for queue_id, some in by_queue.items()
    ]
    return _SQL["ReadyJobs"].rows(
        conn, queues=json_rows(queues), spread=spread, wait=_WAIT_FOR_ANOTHER
    )


def _first_ids(takers: Iterable[Taker]) -> str:
    return id_array(each.agent_id for each in islice(takers, _MOST_NAMED_TAKERS))


def _with_rights(conn: Connection, takers: Sequence[Taker]) -> list[Taker]:
    agent_ids = id_array(each.agent_id for each in takers)
    found = set(_SQL["ReadOnlyTakers"].column(conn, agent_ids=agent_ids))
    return [each._replace(only_reads=each.agent_id in found) for each in takers]


def busy_queues(conn: Connection) -> list[tuple[str, str]]:
    """Across workspaces: those with a job that waits, or whose rest is over."""
    return [(row.workspace_id, row.channel_id) for row in _SQL["BusyQueues"].rows(conn)]


def end_rests(conn: Connection, channel_id: str, most: int) -> int:
    return _SQL["EndRests"].run(conn, channel_id=channel_id, most=most)
