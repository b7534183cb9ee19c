"""Answers that settle the message which they reply to, in the transaction that stores them."""

from collections.abc import Iterable

from sqlalchemy import Connection

from compass.v1.comms_pb2 import Message
from compass_core.caller import Caller
from compass_core.db.queries import Statement, json_rows, load_queries
from compass_core.store.messages import posts

_SQL = load_queries(__file__)


def settling(batch: Iterable[tuple[Caller, posts.Draft]]) -> list[Statement[list[str]]]:
    """To run after storing these posts, if any finishes a message. It skips one that was refused.

    It gives the agents whose nodes must be told, as no turn of theirs will ack the message.
    """
    answers = [
        {
            "agent_id": caller.id,
            "message_id": draft.body.reply_to_message_id,
            "request_id": draft.client_request_id,
            "in_quick_turn": draft.in_quick_turn,
        }
        for caller, draft in batch
        if draft.finishes
    ]
    if not answers:
        return []
    parameters = {"answers": json_rows(answers)}
    return [Statement(_SQL["SettleAnswered"], parameters, lambda rows: [row[0] for row in rows])]


def finish(conn: Connection, caller: Caller, draft: posts.Draft) -> tuple[Message, list[str]]:
    (settle,) = settling([(caller, draft)])
    return posts.post(conn, caller, draft), settle.run(conn)
