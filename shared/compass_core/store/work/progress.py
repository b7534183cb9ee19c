"""Where requests and jobs stand, for anybody who can read them. It records nothing."""

from collections.abc import Sequence

from sqlalchemy import Connection

from compass.v1 import request_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import id_array, load_queries
from compass_core.ids import parse_id
from compass_core.rules.paging import refuse_too_many
from compass_core.rules.requests import judge
from compass_core.store.work import requests

_SQL = load_queries(__file__)

_JOB_STATES = {
    "waiting": pb.JOB_STATE_WAITING,
    "held": pb.JOB_STATE_RUNNING,
    "resting": pb.JOB_STATE_RESTING,
    "parked": pb.JOB_STATE_PARKED,
    "rejected": pb.JOB_STATE_PARKED,
    "done": pb.JOB_STATE_DONE,
    "expired": pb.JOB_STATE_EXPIRED,
    "discarded": pb.JOB_STATE_DISCARDED,
}


def list_progress(
    conn: Connection, caller: Caller, message_ids: Sequence[str]
) -> list[pb.Progress]:
    refuse_too_many(message_ids, "messages")
    ids = dict.fromkeys(map(parse_id, message_ids))
    found = {
        row.message_id: pb.Progress(
            message_id=row.message_id, job=_JOB_STATES[row.state], worker_name=row.worker_name
        )
        for row in _SQL["ReadableJobs"].rows(conn, ids=id_array(ids), caller_id=caller.id)
    }
    for row in requests.standing_rows(conn, caller.id, ids, only_own=False):
        progress = found.setdefault(row.message_id, pb.Progress(message_id=row.message_id))
        outcome = judge(row)
        progress.request = requests.state_of(outcome) if outcome else pb.REQUEST_STATE_WAITING
        if outcome and outcome.state == "answered":
            progress.answer_message_id = row.reply_id
        elif outcome and row.requester_id == caller.id:
            progress.reason = outcome.reason or ""
    return [found[each] for each in ids if each in found]
