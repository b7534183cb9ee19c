"""Notes, for their notifiers, the messages that people are to be told of."""

from collections.abc import Collection, Iterable
from typing import Literal

from sqlalchemy import Connection

from compass.v1.comms_pb2 import AUTHOR_KIND_SYSTEM, Message
from compass_core.db.queries import json_rows, load_queries
from compass_core.rules.blocks import asks_in

_SQL = load_queries(__file__)

Notice = Literal["parked", "held", "limit"]


def note_posts(
    conn: Connection, channel_id: str, posts: Iterable[tuple[Message, Collection[str]]], is_dm: bool
) -> None:
    """As they are routed, each with its mentions."""
    rows = []
    for message, mentions in posts:
        asks = bool(asks_in(message)) and not message.edited_message_id
        # An answer's requester is already waiting for it.
        is_direct = is_dm and not (message.is_answer or message.edited_message_id)
        if (asks or mentions or is_direct) and message.author_kind != AUTHOR_KIND_SYSTEM:
            rows.append(
                {
                    "id": message.edited_message_id or message.id,
                    "author_id": message.author_account_id,
                    "asks": asks,
                    "mentions": list(mentions),
                    "is_direct": is_direct,
                }
            )
    if rows:
        _SQL["NotePosts"].run(conn, channel_id=channel_id, posts=json_rows(rows))


def note_notice(conn: Connection, user_id: str, message_id: str, kind: Notice) -> None:
    _SQL["NoteNotice"].run(conn, user_id=user_id, message_id=message_id, kind=kind)
