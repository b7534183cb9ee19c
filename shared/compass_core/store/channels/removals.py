"""A person's removal of an agent from a channel, which stands until a person adds it again.

It also keeps out the agents that the removed one spawned, because it holds their keys.
"""

from collections.abc import Collection

from sqlalchemy import Connection

from compass_core.db.queries import id_array, load_queries

_SQL = load_queries(__file__)


def record(conn: Connection, channel_id: str, account_ids: Collection[str]) -> None:
    if account_ids:
        _SQL["RecordRemovals"].run(conn, channel_id=channel_id, account_ids=id_array(account_ids))


def undo(conn: Connection, channel_id: str, account_ids: Collection[str]) -> None:
    if account_ids:
        _SQL["UndoRemovals"].run(conn, channel_id=channel_id, account_ids=id_array(account_ids))


def kept_out(conn: Connection, channel_id: str, account_ids: Collection[str]) -> list[str]:
    """Those of these accounts that only a person may add."""
    if not account_ids:
        return []
    return _SQL["KeptOut"].column(conn, channel_id=channel_id, account_ids=id_array(account_ids))


def pass_on(conn: Connection, agent_id: str) -> None:
    """Before an agent is retired, so that those it spawned do not get in by retiring it."""
    _SQL["PassOnRemovals"].run(conn, id=agent_id)
