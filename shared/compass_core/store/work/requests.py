"""Requests: posting one, and telling its requester what came of it.

Acks and turns do nothing for a request's sake. Its outcome is worked out when it is asked for.
"""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass.v1 import request_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, json_rows, load_queries
from compass_core.errors import InvalidArgument, NotFound
from compass_core.ids import new_id
from compass_core.mail.records import LogPosition
from compass_core.rules.requests import Outcome, judge, late_reply_id
from compass_core.settings import MIB, Limits
from compass_core.store.messages import posts
from compass_core.store.messages.messages import to_message
from compass_core.store.work import replies

_SQL = load_queries(__file__)

# With one more message it stays under the 4 MiB that clients accept.
_ANSWER_BYTES = MIB


class Standing(NamedTuple):
    """Of some requests."""

    outcomes: list[pb.RequestOutcome]
    # Of those that are open: whose mail and turns may show an outcome, and the seconds until the
    # first deadline.
    watched_ids: set[str]
    seconds_left: float
    # Replies that have just been marked late.
    rewritten: list[LogPosition]


class _Judgement(NamedTuple):
    # By request id. Those that are open have none.
    outcomes: dict[str, Outcome]
    rewritten: list[LogPosition]
    # A reply came after some outcome was worked out, which was therefore not recorded.
    is_outdated: bool


def draft(request: pb.PostRequestRequest, limits: Limits) -> posts.Draft:
    if not request.timeout_ms:
        raise InvalidArgument("The request has no timeout. Say how long its answer is wanted.")
    post = comms_pb2.PostMessageRequest(
        channel_id=request.channel_id,
        blocks=request.blocks,
        expires_in_ms=request.timeout_ms,
        trace=request.trace,
    )
    made = replace(posts.draft(post, limits), id=new_id())
    made.body.is_request = True
    if not request.key:
        return made
    digest = hashlib.sha256(f"{made.channel_id}{request.key}".encode()).hexdigest()
    return replace(made, client_request_id=f"compass:request:{digest}")


def post_request(conn: Connection, caller: Caller, draft: posts.Draft) -> comms_pb2.Message:
    message = posts.post(conn, caller, draft)
    if message.id == draft.id and not _SQL["OpenRequest"].run(
        conn,
        id=message.id,
        channel_id=message.channel_id,
        caller_id=caller.id,
        deadline_ms=message.deadline_unix_ms,
    ):
        raise InvalidArgument(
            "A request goes to a queue, or to an agent in your DM with it. "
            "To ask a person, post an ask."
        )
    return message


def standing_rows(
    conn: Connection, caller_id: str, ids: Collection[str], *, only_own: bool
) -> Sequence[AnyRow]:
    """What `judge` needs, of those that the caller can read."""
    return _SQL["RequestStandings"].rows(
        conn, ids=id_array(ids), caller_id=caller_id, only_own=only_own
    )


def state_of(outcome: Outcome) -> "pb.RequestState.ValueType":
    return pb.RequestState.Value(f"REQUEST_STATE_{outcome.state.upper()}")


def standing(conn: Connection, caller: Caller, ids: Collection[str], *, take: bool) -> Standing:
    rows = standing_rows(conn, caller.id, ids, only_own=True)
    if len(rows) < len(ids):
        raise NotFound("Not all of those are requests that you posted. Check their ids.")
    judged, rewritten, is_outdated = _judge_and_record(conn, rows)
    if is_outdated:
        anew = standing(conn, caller, ids, take=take)
        return anew._replace(rewritten=rewritten + anew.rewritten)

    answered = [row for row in rows if judged.get(row.message_id) == Outcome("answered")]
    answers = _answers(conn, caller, [row.reply_id for row in answered])
    outcomes = []
    for row in rows:
        outcome = judged.get(row.message_id)
        answer_id = row.reply_id if outcome == Outcome("answered") else None
        if outcome and (answer_id is None or answer_id in answers):
            last_id = answer_id or late_reply_id(row, outcome)
            outcomes.append(
                pb.RequestOutcome(
                    message_id=row.message_id,
                    state=state_of(outcome),
                    reason=outcome.reason,
                    answer=answers.get(answer_id or ""),
                    other_reply_ids=[each for each in row.reply_ids if each != last_id],
                )
            )
    if take and caller.is_agent and outcomes:
        taken = [*answers, *(each for outcome in outcomes for each in outcome.other_reply_ids)]
        _SQL["TakeAnswers"].run(conn, agent_id=caller.id, ids=id_array(taken))
    still_open = [row for row in rows if row.message_id not in judged]
    return Standing(
        outcomes,
        {row.agent_id or caller.id for row in still_open} | {caller.id},
        min((row.seconds_left for row in still_open), default=float("inf")),
        rewritten,
    )


def record_expiries(conn: Connection, channel_id: str, positions: list[int]) -> list[LogPosition]:
    """At their deadlines, for requests with a reply that may now be late, whoever waits or not.

    Returns the replies that it marked.
    """
    rewritten = []
    for asked in _SQL["RepliedRequests"].rows(conn, channel_id=channel_id, positions=positions):
        rows = standing_rows(conn, asked.requester_id, asked.ids, only_own=True)
        rewritten += _judge_and_record(conn, rows).rewritten
    return rewritten


def _judge_and_record(conn: Connection, rows: Sequence[AnyRow]) -> _Judgement:
    judged = {row.message_id: outcome for row in rows if (outcome := judge(row))}
    new = {row.message_id: row for row in rows if row.message_id in judged and not row.state}
    outcomes = [
        {"id": id_, "reply_id": row.reply_id, **judged[id_]._asdict()} for id_, row in new.items()
    ]
    recorded = _SQL["Record"].column(conn, outcomes=json_rows(outcomes)) if new else []
    late_ids = [late for id_ in recorded if (late := late_reply_id(new[id_], judged[id_]))]
    rewritten = replies.mark_late(conn, late_ids) if late_ids else []
    return _Judgement(judged, rewritten, is_outdated=len(recorded) < len(new))


def _answers(
    conn: Connection, caller: Caller, ids: Collection[str]
) -> dict[str, comms_pb2.Message | None]:
    """Those that may be handed over now. None for one that retention has removed."""
    if not ids:
        return {}
    rows = _SQL["Answers"].rows(conn, ids=id_array(ids), caller_id=caller.id, bytes=_ANSWER_BYTES)
    return {row.asked_id: to_message(row) if row.id else None for row in rows}
