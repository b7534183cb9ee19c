"""Answers that settle the message which they reply to, in the transaction that stores them."""

from collections.abc import Iterable

from sqlalchemy import Connection

from compass.v1.comms_pb2 import Message
from compass_core.caller import Caller
from compass_core.db.queries import Statement, json_rows, load_queries
from compass_core.store.messages import posts

_SQL = load_queries(__file__)


def settling(answers: Iterable[tuple[Caller, posts.Draft]]) -> Statement[list[str]]:
    """Run it after storing them. It skips one that has no answer on record.

    It gives the agents whose nodes must be told, as no open turn of theirs took the message.
    """
    rows = [
        {
            "agent_id": caller.id,
            "message_id": draft.body.reply_to_message_id,
            "request_id": draft.client_request_id,
        }
        for caller, draft in answers
    ]
    return Statement(
        _SQL["SettleAnswered"], {"answers": json_rows(rows)}, lambda rows: [row[0] for row in rows]
    )


def finish(conn: Connection, caller: Caller, draft: posts.Draft) -> tuple[Message, list[str]]:
    return posts.post(conn, caller, draft), settling([(caller, draft)]).run(conn)
