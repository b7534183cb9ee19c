"""Changing a message that is already stored."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import FailedPrecondition, NotFound
from compass_core.ids import parse_id
from compass_core.rules.answers import carry_asks_over, check_answered_size
from compass_core.rules.blocks import asks_in, checked_body, searchable_text
from compass_core.settings import Limits
from compass_core.store.base import events, presence
from compass_core.store.messages import streaming
from compass_core.store.messages.messages import to_message

_SQL = load_queries(__file__)


def update_message(
    conn: Connection, caller: Caller, request: comms_pb2.UpdateMessageRequest, limits: Limits
) -> comms_pb2.Message:
    only_finishes = request.final and not request.blocks
    body = None if only_finishes else checked_body(request.blocks, limits)
    message_id = parse_id(request.message_id)
    if not _SQL["MayEdit"].value(conn, caller_id=caller.id, id=message_id):
        raise NotFound(
            "Message not found among your own, in the channels that you participate in. "
            "Check the message_id."
        )
    message = lock_message(conn, message_id)
    was_streaming = streaming.note_update(conn, caller.id, message_id, final=request.final)
    if caller.is_agent and not was_streaming:
        raise FailedPrecondition(
            "An agent may update a message only while it is streaming, and this one is not. "
            "Post a correction instead."
        )
    if any(block.HasField("ask_answer") for block in message.blocks):
        raise FailedPrecondition("An answer cannot be edited. Post a correction instead.")
    if body is None:
        body = comms_pb2.Message(blocks=message.blocks)
    else:
        carry_asks_over(message, body)
        check_answered_size(body, limits)
        _replace_asks(conn, caller, message, body)
    if body.blocks == message.blocks and not (was_streaming and request.final):
        return message
    return replace_body(conn, message_id, body)


def lock_message(conn: Connection, message_id: str) -> comms_pb2.Message:
    """Until commit, nobody else edits it or answers its asks."""
    row = _SQL["LockMessage"].first(conn, id=message_id)
    if row is None:
        raise NotFound("The message has just passed its retention and is gone. Post a new one.")
    return to_message(row)


def replace_body(conn: Connection, message_id: str, body: comms_pb2.Message) -> comms_pb2.Message:
    row = _SQL["ReplaceBody"].one(
        conn, id=message_id, body=body.SerializeToString(), text=searchable_text(body)
    )
    events.record(conn, "message_updated", message_id)
    return to_message(row)


def _replace_asks(
    conn: Connection, caller: Caller, message: comms_pb2.Message, body: comms_pb2.Message
) -> None:
    before = {ask.ask_id for ask in asks_in(message)}
    after = {ask.ask_id for ask in asks_in(body)}
    if before == after:
        return
    _SQL["ReplaceAsks"].run(
        conn,
        message_id=message.id,
        caller_id=caller.id,
        withdrawn=id_array(before - after),
        added=id_array(after - before),
    )
    if caller.is_agent:
        presence.refresh(conn, [caller.id])
