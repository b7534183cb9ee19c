"""Whether each agent is working, disconnected, idle, waiting or offline, and its activity note."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import InvalidArgument, PermissionDenied
from compass_core.rules.names import refuse_nul

_SQL = load_queries(__file__)

_MOST_NOTE_CHARACTERS = 140
# Covers the pause between two polls. Renewed at half time, so that most polls write nothing.
_POLLING_SECONDS = 10


def refresh(conn: Connection, agent_ids: Collection[str]) -> int:
    """Record any change of these agents' presence as an event.

    A change of reader or ask calls this. A change of turn is left to the sweeper, if it lasts.
    """
    if not agent_ids:
        return 0
    # A statement of its own, so that the next one sees what the lock's last holder did.
    _SQL["LockPresences"].run(conn, agent_ids=id_array(agent_ids))
    return _SQL["RefreshPresences"].run(conn, agent_ids=id_array(agent_ids))


def record(conn: Connection, agent_ids: Collection[str]) -> dict[str, str]:
    """Refresh, and return the states that are then on record."""
    refresh(conn, agent_ids)
    return dict(_SQL["RecordedPresences"].rows(conn, agent_ids=id_array(agent_ids)))


def note_polls(conn: Connection, agent_ids: Collection[str]) -> None:
    rows = _SQL["NotePolls"].rows(conn, agent_ids=id_array(agent_ids), seconds=_POLLING_SECONDS)
    if arrived := [row.agent_id for row in rows if row.state == "offline"]:
        _SQL["RefreshPresences"].run(conn, agent_ids=id_array(arrived))


def renew_polls(conn: Connection, agent_ids: Collection[str]) -> None:
    """For Fetches that are still waiting. One whose row is locked is left for the next time."""
    free = _SQL["LockPollersIfFree"].column(
        conn, agent_ids=id_array(agent_ids), seconds=_POLLING_SECONDS
    )
    if free:
        note_polls(conn, free)


def serving_since(conn: Connection) -> datetime | None:
    """Since when some API node has been up, so that an agent's silence is its own."""
    since: datetime | None = _SQL["ServingSince"].value(conn)
    return since


def set_activity_note(conn: Connection, caller: Caller, activity: str) -> None:
    if not caller.is_agent:
        raise PermissionDenied("Only agents have an activity note. Use the agent's key.")
    refuse_nul(activity, "activity note")
    if len(note := activity.strip()) > _MOST_NOTE_CHARACTERS:
        raise InvalidArgument(
            f"The activity note has {len(note)} characters; the limit is {_MOST_NOTE_CHARACTERS}. "
            "Shorten it."
        )
    # Its event has the state too.
    refresh(conn, [caller.id])
    _SQL["SetActivityNote"].run(conn, agent_id=caller.id, activity=note)
