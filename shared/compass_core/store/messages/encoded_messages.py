"""Routed messages in the form that is handed to agents."""

from collections.abc import Sequence

from sqlalchemy import Connection

from compass.v1 import comms_pb2, delivery_pb2
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.mail.records import EncodedMessage, LogPosition
from compass_core.settings import MIB
from compass_core.store.messages.messages import to_message

_SQL = load_queries(__file__)

# Above the largest batch, so that one load always completes a batch.
_LOAD_BYTES = 4 * MIB


def encode_row(row: AnyRow, message: comms_pb2.Message, routed_at: float = 0) -> EncodedMessage:
    frame = delivery_pb2.ListenResponse()
    envelope = frame.envelopes.add(channel_name=row.channel_name, topic_name=row.topic_name)
    envelope.message.CopyFrom(message)
    wire = frame.SerializeToString()
    location = LogPosition(row.channel_id, row.position)
    times = row.queued_at, routed_at, message.deadline_unix_ms / 1000
    about = row.access_version, message.trace.traceparent if message.HasField("trace") else ""
    return EncodedMessage(location, row.id, row.at_unix_ms / 1000, wire, *times, *about)


def load_encoded(
    conn: Connection, locations: Sequence[LogPosition]
) -> dict[LogPosition, EncodedMessage]:
    """The messages at these locations, from the first, until they come to a few megabytes."""
    rows = _SQL["LoadEncoded"].rows(
        conn,
        channel_ids=id_array(location.channel_id for location in locations),
        positions=[location.position for location in locations],
        most_bytes=_LOAD_BYTES,
    )
    messages = (encode_row(row, to_message(row), row.routed_at) for row in rows)
    return {message.location: message for message in messages}
