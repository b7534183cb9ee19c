"""Answering asks."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import AlreadyExists, FailedPrecondition, NotFound
from compass_core.ids import parse_id
from compass_core.rules.answers import check_answered_size, fill_in
from compass_core.settings import Limits
from compass_core.store.base import presence
from compass_core.store.channels import channel_access
from compass_core.store.messages import edits, posts

_SQL = load_queries(__file__)


def respond(
    conn: Connection, caller: Caller, request: comms_pb2.RespondToAskRequest, limits: Limits
) -> None:
    """Mark the ask, and post the answer beside it."""
    ask_id = parse_id(request.ask_id)
    found = _SQL["FindAsk"].first(conn, id=ask_id)
    # The channel's lock keeps a merge from taking the topic away under the answer.
    channel = channel_access.find(conn, caller, found.channel_id, lock=True) if found else None
    if found is None or channel is None or not channel.participates:
        raise _no_such_ask()
    message = edits.lock_message(conn, found.message_id)
    body = comms_pb2.Message(blocks=message.blocks, interrupted=message.interrupted)
    ask = next((block.ask for block in body.blocks if block.ask.ask_id == ask_id), None)
    if ask is None:
        raise _no_such_ask()
    if ask.human_approval and not caller.is_person:
        raise FailedPrecondition("This ask needs human approval. Leave it for a person to answer.")
    if ask.answered:
        raise AlreadyExists("This ask was already answered. Post a message to add to the answer.")
    fill_in(ask, request.answers)
    check_answered_size(body, limits)
    _SQL["MarkAnswered"].run(conn, id=ask_id)
    edits.replace_body(conn, message, body)
    posts.post_answer(conn, caller, message, ask)
    if found.asker_is_agent:
        presence.refresh(conn, [message.author_account_id])


def _no_such_ask() -> NotFound:
    return NotFound(
        "Ask not found, or you are not a participant of its channel. "
        "Read the message again for its current ask_id."
    )
