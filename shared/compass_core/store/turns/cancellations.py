"""What people have cancelled, and what becomes of the messages of those turns."""

from collections.abc import Collection, Mapping
from typing import Literal

from sqlalchemy import Connection

from compass_core.db.queries import id_array, json_rows, load_queries
from compass_core.store.base import access, due_notices
from compass_core.store.work import job_reviews

_SQL = load_queries(__file__)

Fate = Literal["park", "discard", "keep"]


def record(
    conn: Connection,
    agent_ids: Collection[str],
    turn_ids: Mapping[str, str],
    fate: Fate,
    by_handle: str,
) -> None:
    """Nodes tell all these agents, since a turn that has just started is not on record."""
    access.recheck_agents(conn, agent_ids)
    _SQL["RecordCancellations"].run(
        conn, agent_ids=id_array(agent_ids), turn_ids=json_rows(turn_ids), fate=fate, by=by_handle
    )


def put_mail_aside(conn: Connection, agent_ids: Collection[str]) -> int:
    """For agents whose turn has just ended as cancelled. Returns how many messages."""
    parked = _SQL["PutMailAside"].rows(conn, agent_ids=id_array(agent_ids))
    due_notices.note(conn, "parked", {row.agent_id for row in parked if not row.by_owner})
    job_reviews.review(conn, agent_ids)
    return len(parked)
