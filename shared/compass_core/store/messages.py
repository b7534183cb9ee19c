"""Reading messages."""

from typing import Any

from sqlalchemy import Connection, Row

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.errors import InvalidArgument
from compass_core.ids import parse_id
from compass_core.store import channel_gate, events
from compass_core.store.queries import load_queries

_SQL = load_queries(__file__)

_DEFAULT_PAGE = 50
_LARGEST_PAGE = 200
_AFTER_EVERY_SEQ = 2**63 - 1


def to_message(row: Row[Any]) -> comms_pb2.Message:
    """From the `message_columns` definition."""
    message = comms_pb2.Message.FromString(row.body)
    message.id = row.id
    message.channel_id = row.channel_id
    message.topic_id = row.topic_id
    message.author_account_id = row.author_id
    message.author_handle = row.author_handle
    message.at_unix_ms = int(row.at_unix_ms)
    return message


def list_messages(
    conn: Connection, caller: Caller, request: comms_pb2.ListMessagesRequest
) -> list[comms_pb2.Message]:
    """A page of history, newest first. It is empty for a caller who does not participate."""
    channel = channel_gate.find(conn, caller, request.channel_id)
    if channel is None or not channel.participates:
        return []
    before = _AFTER_EVERY_SEQ
    if request.before_message_id:
        place = _SQL["PlaceOfMessage"].first(conn, id=parse_id(request.before_message_id))
        if place is None or place.channel_id != channel.id:
            raise InvalidArgument(
                "The before_message_id is not a message of this channel. "
                "Use the id of the last message on the previous page."
            )
        before = place.seq
    rows = _SQL["TopicHistory" if request.topic_id else "ChannelHistory"].rows(
        conn,
        channel_id=channel.id,
        topic_id=parse_id(request.topic_id),
        before=before,
        snapshot_seq=events.snapshot_bound(conn, request.snapshot_seq),
        most=min(request.limit or _DEFAULT_PAGE, _LARGEST_PAGE),
    )
    return [to_message(row) for row in rows]
