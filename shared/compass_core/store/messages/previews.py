"""A line about each of some messages, whose reader has been judged already."""

from collections.abc import Iterable

from sqlalchemy import Connection

from compass.names import author_name
from compass.v1.review_pb2 import MessagePreview
from compass_core.db.queries import id_array, load_queries
from compass_core.rules.blocks import preview_of
from compass_core.settings import MIB
from compass_core.store.messages.messages import to_message

_SQL = load_queries(__file__)

_MOST_BYTES = 16 * MIB


def load(conn: Connection, message_ids: Iterable[str]) -> dict[str, MessagePreview]:
    """Of very many large ones, the last have no text."""
    return {
        row.id: MessagePreview(
            message_id=row.id,
            author_name=author_name(message),
            channel_id=row.channel_id,
            channel_name=row.channel_name,
            at_unix_ms=message.at_unix_ms,
            text=preview_of(message),
        )
        for row in _SQL["Previews"].rows(conn, ids=id_array(message_ids), bytes=_MOST_BYTES)
        for message in [to_message(row)]
    }
