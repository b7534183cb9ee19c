"""Takes jobs back from workers that have failed at them, put them off, or gone."""

from collections.abc import Collection
from functools import partial

from sqlalchemy import Connection

from compass_core.db.queries import id_array, json_rows, load_queries
from compass_core.rules.jobs import Patience, judge
from compass_core.store.base import due_notices, presence

_SQL = load_queries(__file__)

# What only time can tell is left to the sweeper.
_UNTIMED = Patience()


def review(conn: Connection, agent_ids: Collection[str], patience: Patience = _UNTIMED) -> set[str]:
    """Returns the agents that lost a job, whose nodes must be told."""
    since = None if patience is _UNTIMED else presence.serving_since(conn)
    jobs_out = partial(
        _SQL["JobsOut"].rows, conn, agent_ids=id_array(agent_ids), serving_since=since
    )
    # Locks only those that it will change, since an ack needs the same rows.
    suspects = [row.message_id for row in jobs_out() if judge(row, patience)]
    if not suspects:
        return set()
    locked = set(_SQL["LockJobs"].column(conn, ids=id_array(suspects)))
    judged = [
        (row, verdict)
        for row in jobs_out()
        if row.message_id in locked and (verdict := judge(row, patience))
    ]
    verdicts = {row.message_id: verdict._asdict() for row, verdict in judged}
    _SQL["SaveVerdicts"].run(conn, verdicts=json_rows(verdicts), ids=id_array(verdicts))
    due_notices.note(conn, "parked", {row.worker_id for row, v in judged if v.state == "parked"})
    return {row.worker_id for row, _ in judged}


def workspaces_with_jobs_out(conn: Connection) -> list[str]:
    return _SQL["WorkspacesWithJobsOut"].column(conn)


def workers_with_jobs(conn: Connection) -> list[str]:
    return _SQL["WorkersWithJobs"].column(conn)
