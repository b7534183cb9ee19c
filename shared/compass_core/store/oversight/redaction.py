"""Removes what a message held from everywhere that it is stored."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass.v1 import oversight_pb2 as pb
from compass_core.caller import Caller, Level
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import NotFound
from compass_core.ids import parse_id
from compass_core.rules import redaction
from compass_core.rules.blocks import asks_in, words_of
from compass_core.store.base import access, presence
from compass_core.store.messages import edits, files, posts
from compass_core.store.oversight import notices

_SQL = load_queries(__file__)


def redact(
    conn: Connection, caller: Caller, typed_id: str
) -> tuple[pb.RedactMessageResponse, list[str]]:
    """Also returns the agents whose nodes may hold it."""
    found = _SQL["Redactable"].first(
        conn, id=parse_id(typed_id), caller_id=caller.id, is_admin=caller.level is Level.ADMIN
    )
    if found is None:
        raise NotFound(
            "Message not found among your own and your agents'. Check its id, or ask an admin. "
            "A post that is still waiting is cancelled with `compass schedule remove`."
        )
    message = edits.lock_message(conn, found.id)
    where = {"channel_id": message.channel_id, "reply_to": parse_id(message.reply_to_message_id)}
    recipients = [
        row
        for each in [found.id, *found.copy_ids]
        for row in _SQL["Recipients"].rows(conn, message_id=each, **where)
    ]
    if not message.HasField("redaction"):
        by_name = f"{found.callers_owner}/{caller.handle}" if caller.is_agent else caller.handle
        message.redaction.by_account_id, message.redaction.by_name = caller.id, by_name
        message.redaction.at_unix_ms = time.time_ns() // 1_000_000
        _remove_contents(conn, message, found.copy_ids)
        _remove_quotes(conn, message, {row.owner_id for row in recipients})
        # Nodes then read it again before they hand it over.
        access.narrow_access(conn)
    response = pb.RedactMessageResponse(redaction=message.redaction)
    if found.may_know_recipients:
        _name_recipients(response, recipients)
    return response, [row.id for row in recipients if row.may_be_handed]


def _remove_contents(conn: Connection, message: comms_pb2.Message, copy_ids: Sequence[str]) -> None:
    marker = redaction.marker(message.redaction)
    edits.replace_body(conn, message, marker)
    edits.replace_copies(conn, message, marker)
    files.abandon(conn, [message.id])
    for each in message.id, *copy_ids:
        positions = _SQL["Positions"].column(conn, message_id=each)
        _SQL["RemoveTraces"].run(
            conn, message_id=each, channel_id=message.channel_id, positions=positions
        )
    for ask in asks_in(message):
        if ask.answered:
            held = comms_pb2.Ask(ask_id=ask.ask_id).SerializeToString()
            for answer_id in _SQL["AnswerTo"].column(conn, id=message.id, ask=held):
                answer = edits.lock_message(conn, answer_id)
                edits.replace_body(conn, answer, redaction.without_questions(answer))
        elif message.author_kind == comms_pb2.AUTHOR_KIND_AGENT:
            presence.refresh(conn, [message.author_account_id])
    for ask_id in filter(None, (block.ask_answer.ask.ask_id for block in message.blocks)):
        if asking_id := _SQL["MessageOfAsk"].value(conn, id=ask_id):
            asking = edits.lock_message(conn, asking_id)
            edits.replace_body(conn, asking, redaction.without_answer(asking, ask_id))


def _remove_quotes(conn: Connection, message: comms_pb2.Message, owner_ids: set[str]) -> None:
    text = " ".join([words_of(message), *(block.data_json for block in message.blocks)])
    for notice_id in _SQL["NoticesWithQuotes"].column(
        conn,
        id=message.id,
        system_id=posts.SYSTEM.id,
        owner_ids=id_array(owner_ids),
        start=notices.LAST_WORD.encode(),
    ):
        notice = edits.lock_message(conn, notice_id)
        if (left := notices.without_quotes_of(notice.blocks[0].text, text)) != notice.blocks[
            0
        ].text:
            body = comms_pb2.Message(blocks=[comms_pb2.MessageBlock(text=left)])
            edits.replace_body(conn, notice, body)


def _name_recipients(response: pb.RedactMessageResponse, rows: Sequence[AnyRow]) -> None:
    handed = {row.name for row in rows if row.was_handed}
    response.handed_to.extend(sorted(handed))
    response.maybe_handed_to.extend(
        sorted({row.name for row in rows if row.may_be_handed} - handed)
    )
