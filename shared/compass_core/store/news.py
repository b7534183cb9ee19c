"""Notices from `compass`: of loops that were paused, and of turns that lapsed."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import SYSTEM_ID, Caller, Level
from compass_core.ids import NO_ID
from compass_core.settings import Limits
from compass_core.store import dms, posts
from compass_core.store.accounts import Named
from compass_core.store.queries import id_array, load_queries

_SQL = load_queries(__file__)

_SYSTEM = Caller(
    SYSTEM_ID, "compass", False, SYSTEM_ID, NO_ID, b"", None, NO_ID, "", Level.WRITE, 0
)
# Turns that began together lapse over a few sweeps, and their manager is told once.
_GATHER_LAPSES = timedelta(seconds=3)
_MOST_NAMED = 20


def workspaces_with_news(conn: Connection) -> list[str]:
    return _SQL["WorkspacesWithNews"].column(conn)


def note_lapses(conn: Connection, agent_ids: Collection[str]) -> None:
    _SQL["NoteLapses"].run(conn, agent_ids=id_array(agent_ids))


def tell_of_lapses(conn: Connection) -> int:
    rows = _SQL["TakeLapses"].rows(conn, gather=_GATHER_LAPSES)
    for row in rows:
        text = (
            f"Turns lapsed without being ended or renewed: {_named(row.agent_handles)}. "
            "Their messages will be offered again, one at a time."
        )
        _tell(conn, row.home_channel_id or _inbox_of_person(conn, row.id, row.handle), text)
    return len(rows)


def tell_of_loops(conn: Connection) -> int:
    rows = _SQL["TakeLoops"].rows(conn)
    for row in rows:
        text = (
            f"Agents may be talking in circles. Posts by {_named(row.author_handles)} went over "
            "their hop budget, so they are stored but not delivered. `compass paused` lists them, "
            f"and `compass resume {row.message_id}` delivers the first."
        )
        _tell(conn, _inbox_of_person(conn, row.owner_id, row.owner_handle), text)
    return len(rows)


def _named(handles: Sequence[str]) -> str:
    # As code and without an `@`, so that naming an agent steers nobody.
    named = ", ".join(f"`{handle}`" for handle in handles[:_MOST_NAMED])
    return f"{named} and {len(handles) - _MOST_NAMED} more" if handles[_MOST_NAMED:] else named


def _inbox_of_person(conn: Connection, user_id: str, handle: str) -> str:
    """Their DM with `compass`. No agent is in it, so none is woken."""
    person = Named(user_id, handle, False, user_id)
    return dms.ensure_dm(conn, person, Named(SYSTEM_ID, "compass", False, SYSTEM_ID), Limits())[0]


def _tell(conn: Connection, channel_id: str, text: str) -> None:
    body = comms_pb2.Message(blocks=[comms_pb2.MessageBlock(text=text)])
    posts.post(conn, _SYSTEM, posts.Draft(channel_id, None, body))
