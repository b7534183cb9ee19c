"""Settles mail that is past its deadline. Hand-over skips it meanwhile, by the message itself."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import load_queries
from compass_core.mail.records import LogPosition
from compass_core.store.work import requests

_SQL = load_queries(__file__)


class Expired(NamedTuple):
    messages: int
    # Those who were still owed any.
    agent_ids: list[str]
    # Replies to them that have been marked late.
    rewritten: list[LogPosition]


def note_deadlines(conn: Connection, channel_id: str, unix_ms: Mapping[int, int]) -> None:
    """By position, as they are routed."""
    _SQL["NoteDeadlines"].run(
        conn, channel_id=channel_id, positions=list(unix_ms), unix_ms=list(unix_ms.values())
    )


def expired_spans(conn: Connection, most: int) -> dict[tuple[str, str], list[int]]:
    """By workspace and channel, across all of them: the spans of positions that have any."""
    rows = _SQL["ChannelsWithExpiredMail"].rows(conn, most=most)
    return {(row.workspace_id, row.channel_id): row.spans for row in rows}


def settle_expired(conn: Connection, channel_id: str, span: int) -> Expired:
    if not (positions := _SQL["TakeExpired"].column(conn, channel_id=channel_id, span=span)):
        return Expired(0, [], [])
    # First, since routing too locks requests before cursors.
    rewritten = requests.record_expiries(conn, channel_id, positions)
    agent_ids = _SQL["SettleExpired"].column(
        conn, channel_id=channel_id, span=span, positions=positions
    )
    return Expired(len(positions), agent_ids, rewritten)
