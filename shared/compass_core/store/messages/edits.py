"""Changing a message that is already stored."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.database import route_after_commit
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import FailedPrecondition, NotFound
from compass_core.ids import new_id, parse_id
from compass_core.rules.answers import carry_asks_over, check_answered_size
from compass_core.rules.attachments import carry_attachments_over
from compass_core.rules.blocks import asks_in, checked_body, searchable_text
from compass_core.settings import Limits
from compass_core.store.base import events, presence
from compass_core.store.messages import streaming
from compass_core.store.messages.messages import to_message

_SQL = load_queries(__file__)


def new_body(request: comms_pb2.UpdateMessageRequest, limits: Limits) -> comms_pb2.Message | None:
    """None if the request only finishes a streaming post."""
    return None if request.final and not request.blocks else checked_body(request.blocks, limits)


def update_message(
    conn: Connection,
    caller: Caller,
    request: comms_pb2.UpdateMessageRequest,
    body: comms_pb2.Message | None,
    mentions: set[str],
    limits: Limits,
) -> comms_pb2.Message:
    """`body` is from `new_body`, and `mentions` are those in it."""
    message_id = parse_id(request.message_id)
    rights = _SQL["EditorsRights"].first(conn, caller_id=caller.id, id=message_id)
    if rights is None or not rights.may_edit:
        raise NotFound(
            "Message not found among your own, in the channels that you participate in. "
            "Check the message_id."
        )
    message = lock_message(conn, message_id)
    if message.HasField("redaction") and body is not None:
        raise FailedPrecondition("The message was redacted, and cannot be edited. Post a new one.")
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
        carry_attachments_over(message, body)
        check_answered_size(body, limits)
        _replace_asks(conn, caller, message, body)
    if body.blocks == message.blocks and not (was_streaming and request.final):
        return message
    if not (was_streaming or message.is_job):
        _carry_to_agents(conn, message, body, mentions if rights.may_post else set())
    return replace_body(conn, message, body)


def _carry_to_agents(
    conn: Connection, message: comms_pb2.Message, body: comms_pb2.Message, mentions: set[str]
) -> None:
    """Routing finds out whom the copy steers, if anybody. One that is still owed stays current."""
    copy = replace_copies(conn, message, body)
    if mentions.difference(_SQL["NamedBefore"].column(conn, edited_id=message.id)):
        _SQL["PostCopy"].run(conn, id=message.id, copy_id=new_id(), body=copy)
        route_after_commit(conn, message.channel_id)


def replace_copies(conn: Connection, message: comms_pb2.Message, body: comms_pb2.Message) -> bytes:
    """Returns what they now hold."""
    copy = (
        _stored(message, body) + comms_pb2.Message(edited_message_id=message.id).SerializeToString()
    )
    _SQL["ReplaceCopies"].run(conn, id=message.id, body=copy)
    return copy


def lock_message(conn: Connection, message_id: str) -> comms_pb2.Message:
    """Until commit, nobody else edits it or answers its asks."""
    row = _SQL["LockMessage"].first(conn, id=message_id)
    if row is None:
        raise NotFound("The message has just passed its retention and is gone. Post a new one.")
    return to_message(row)


def replace_body(
    conn: Connection, message: comms_pb2.Message, body: comms_pb2.Message
) -> comms_pb2.Message:
    row = _SQL["ReplaceBody"].one(
        conn, id=message.id, body=_stored(message, body), text=searchable_text(body)
    )
    events.record(conn, "message_updated", message.id)
    return to_message(row)


def _stored(message: comms_pb2.Message, body: comms_pb2.Message) -> bytes:
    """A new body, with what no edit of the message changes."""
    lasting = comms_pb2.Message(
        reply_to_message_id=message.reply_to_message_id,
        deadline_unix_ms=message.deadline_unix_ms,
        reminder=message.reminder,
        is_request=message.is_request,
        is_answer=message.is_answer,
        late=message.late,
        is_job=message.is_job,
        trace=message.trace if message.HasField("trace") else None,
        redaction=message.redaction if message.HasField("redaction") else None,
    )
    return body.SerializeToString() + lasting.SerializeToString()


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
