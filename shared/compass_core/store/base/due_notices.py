"""What owners have yet to be told of their agents, or of their own scheduled posts."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Literal

from sqlalchemy import Connection

from compass_core.db.queries import AnyRow, id_array, load_queries

_SQL = load_queries(__file__)

# What befalls many agents together goes in one notice.
_GATHER = timedelta(seconds=3)
_LEAST_BETWEEN = timedelta(minutes=1)


def note(
    conn: Connection, kind: Literal["ill", "parked", "refused"], agent_ids: Collection[str]
) -> None:
    if agent_ids:
        _SQL["NoteDue"].run(
            conn, kind=kind, agent_ids=id_array(agent_ids), gather=_GATHER, between=_LEAST_BETWEEN
        )


def take(conn: Connection) -> Sequence[AnyRow]:
    """A row for each owner and kind, of the agents for which it still holds."""
    return _SQL["TakeDue"].rows(conn, gather=_GATHER)
