"""Reading messages."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, load_queries
from compass_core.errors import InvalidArgument, NotFound
from compass_core.ids import parse_id
from compass_core.rules.handles import SERVICE_SUFFIX
from compass_core.settings import KIB, MIB
from compass_core.store.base import events
from compass_core.store.channels import channel_access

_SQL = load_queries(__file__)

_HISTORY = {
    "before": (_SQL["ChannelHistory"], _SQL["TopicHistory"]),
    "after": (_SQL["LaterChannelHistory"], _SQL["LaterTopicHistory"]),
}
_DEFAULT_PAGE = 50
_LARGEST_PAGE = 200
# Clients accept 4 MiB by default. The rest is for the fields around the blocks.
_MOST_PAGE_BYTES = 4 * MIB - 256 * KIB
_AFTER_EVERY_SEQ = 2**63 - 1
_AUTHOR_KINDS = {
    "user": comms_pb2.AUTHOR_KIND_PERSON,
    "removed": comms_pb2.AUTHOR_KIND_PERSON,
    "agent": comms_pb2.AUTHOR_KIND_AGENT,
    "retired": comms_pb2.AUTHOR_KIND_AGENT,
    "service": comms_pb2.AUTHOR_KIND_SERVICE,
    "system": comms_pb2.AUTHOR_KIND_SYSTEM,
}


def to_message(row: AnyRow) -> comms_pb2.Message:
    """From the `message_columns` definition."""
    message = comms_pb2.Message.FromString(row.body)
    message.id = row.id
    message.channel_id = row.channel_id
    message.topic_id = row.topic_id
    message.author_account_id = row.author_id
    handle, kind, owner_handle = row.author
    message.author_handle = handle
    message.author_kind = _AUTHOR_KINDS["service" if handle.endswith(SERVICE_SUFFIX) else kind]
    message.author_owner_handle = owner_handle or ""
    message.at_unix_ms = int(row.at_unix_ms)
    message.streaming = bool(row.streaming)
    return message


def page_bounds(limit: int) -> dict[str, int]:
    """The parameters that end a page of messages, by count and by size."""
    return {"most": min(limit or _DEFAULT_PAGE, _LARGEST_PAGE), "most_bytes": _MOST_PAGE_BYTES}


def seq_in_channel(conn: Connection, channel_id: str, message_id: str) -> int | None:
    """A message's place in the channel's history, or None if it is not there."""
    place = _SQL["PlaceOfMessage"].first(conn, id=message_id)
    return place.seq if place and place.channel_id == channel_id else None


def get_message(conn: Connection, caller: Caller, message_id: str) -> comms_pb2.Message:
    row = _SQL["MessageById"].first(conn, id=parse_id(message_id))
    channel = channel_access.find(conn, caller, row.channel_id) if row else None
    if row is None or channel is None or not channel.participates:
        raise NotFound(
            "Message not found, or you are not a participant of its channel. Check its id."
        )
    return to_message(row)


def list_messages(
    conn: Connection, caller: Caller, request: comms_pb2.ListMessagesRequest
) -> list[comms_pb2.Message]:
    """A page of history, newest first. It is empty for a caller who does not participate."""
    channel = channel_access.find(conn, caller, request.channel_id)
    if channel is None or not channel.participates:
        return []
    if request.after_message_id and (request.before_message_id or request.since_unix_ms):
        raise InvalidArgument(
            "The after_message_id cannot go with before_message_id or since_unix_ms. Give one."
        )
    side = "after" if request.after_message_id else "before"
    seq: int | None = _AFTER_EVERY_SEQ
    if beside_id := request.after_message_id or request.before_message_id:
        seq = seq_in_channel(conn, channel.id, parse_id(beside_id))
        if seq is None:
            raise InvalidArgument(
                f"The {side}_message_id is not a message of this channel. "
                "Use the id of the last message on the previous page."
            )
    of_channel, of_topic = _HISTORY[side]
    rows = (of_topic if request.topic_id else of_channel).rows(
        conn,
        channel_id=channel.id,
        topic_id=parse_id(request.topic_id),
        seq=seq,
        snapshot_seq=events.snapshot_bound(conn, request.snapshot_seq),
        **page_bounds(request.limit),
    )
    newest_first = rows[::-1] if request.after_message_id else rows
    # Not in the query, which would search all older history for more.
    return [to_message(row) for row in newest_first if row.at_unix_ms >= request.since_unix_ms]
