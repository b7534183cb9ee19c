"""Stores what follows from turns that did not simply go well."""

from collections.abc import Mapping

from sqlalchemy import Connection

from compass_core.db.queries import id_array, json_rows, load_queries
from compass_core.rules.setbacks import FailureRecord, Undone, judge
from compass_core.store.base import due_notices, presence
from compass_core.store.work import job_reviews

_SQL = load_queries(__file__)


def review_turns(
    conn: Connection, errors: Mapping[str, str], *, failed: bool, lapsed: bool
) -> None:
    """For agents whose turn has just ended, each with what to say if it left messages undone."""
    healths, setbacks, ill, parked = [], [], [], []
    since = presence.serving_since(conn) if lapsed else None
    for row in _SQL["EndedTurns"].rows(conn, agent_ids=id_array(errors), serving_since=since):
        agent_id = row.agent_id
        before = FailureRecord(row.failures, row.credit, row.failing_seconds)
        handled = 0 if failed else row.taken - row.undone
        if not row.undone:
            if handled:
                health = before.after_handling(handled) if row.others_fail else FailureRecord()
                healths.append({"agent_id": agent_id, "hold_seconds": 0, **health._asdict()})
            continue
        attempts_alone = row.attempts if row.taken == 1 and row.could_finish else None
        undone = Undone(row.undone, row.has_new, attempts_alone, row.others_fail)
        setback = judge(before, undone, handled=handled)
        fields = {"agent_id": agent_id, **setback._asdict()}
        healths.append(fields | setback.health._asdict())
        setbacks.append(fields | {"locations": row.locations, "error": errors[agent_id]})
        if setback.parks:
            parked.append(agent_id)
        elif setback.health.is_ill and not before.is_ill:
            ill.append(agent_id)
    _SQL["SaveHealth"].run(conn, healths=json_rows(healths))
    if setbacks:
        _SQL["SaveSetbacks"].run(conn, setbacks=json_rows(setbacks))
        undone_by = {each["agent_id"]: each["error"] for each in setbacks}
        _SQL["NoteFailedRequests"].run(conn, errors=json_rows(undone_by))
        job_reviews.review(conn, undone_by)
    due_notices.note(conn, "ill", ill)
    due_notices.note(conn, "parked", parked)
