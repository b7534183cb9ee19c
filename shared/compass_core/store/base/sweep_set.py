"""The D1 sweep set: the channels whose delivers an agent is owed, and its D2 cursors in them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import id_array, load_queries
from compass_core.observe import metrics
from compass_core.store.base.access import narrow_access

_SQL = load_queries(__file__)

# An agent's id, a channel's, and whether it is the delivers or else the steers.
Lane = tuple[str, str, bool]


class SweptChannel(NamedTuple):
    agent_id: str
    channel_id: str
    has_cursor: bool


def reconcile_cursors(conn: Connection, channel_id: str, account_ids: Iterable[str]) -> None:
    """Open and close cursors after these accounts' membership, subscription or policy changed.

    An agent that entered the sweep set is owed what follows the channel's head, and one that
    left it forfeits its unacked delivers. One that was removed forfeits its steers too.
    """
    head = _SQL["HoldHead"].value(conn, channel_id=channel_id)
    changed = {"channel_id": channel_id, "account_ids": id_array(account_ids)}
    _SQL["MarkSweepSet"].run(conn, head=head, **changed)
    if _SQL["ReconcileCursors"].value(conn, head=head, **changed):
        narrow_access(conn)


@metrics.QUERY_SECONDS.labels("SweepChannels").time()
def sweep_channels(conn: Connection, agent_ids: Iterable[str]) -> list[SweptChannel]:
    rows = _SQL["SweepChannels"].rows(conn, agent_ids=id_array(agent_ids))
    return [SweptChannel(*row) for row in rows]


@metrics.QUERY_SECONDS.labels("InSweepSet").time()
def in_sweep_set(conn: Connection, pairs: Sequence[tuple[str, str]]) -> dict[tuple[str, str], bool]:
    """Judge (agent id, channel id) pairs. Those where the agent is no participant are left out."""
    rows = _SQL["InSweepSet"].rows(
        conn,
        agent_ids=id_array(agent_id for agent_id, _ in pairs),
        channel_ids=id_array(channel_id for _, channel_id in pairs),
    )
    return {(agent_id, channel_id): swept for agent_id, channel_id, swept in rows}


def still_owed(conn: Connection, missed: Sequence[Lane]) -> list[Lane]:
    """Those of these lanes from which their agents may still be handed mail."""
    swept = in_sweep_set(conn, [(agent_id, channel_id) for agent_id, channel_id, _ in missed])
    return [
        (agent_id, channel_id, is_deliver)
        for agent_id, channel_id, is_deliver in missed
        if (agent_id, channel_id) in swept and (swept[agent_id, channel_id] or not is_deliver)
    ]


def restore_cursors(conn: Connection, channel_id: str, agent_ids: Iterable[str]) -> int:
    """Give each agent a cursor that skips nothing owed, and return how many were made."""
    _SQL["HoldRetention"].run(conn, channel_id=channel_id)
    _SQL["HoldHead"].run(conn, channel_id=channel_id)
    return _SQL["RestoreCursors"].run(conn, channel_id=channel_id, agent_ids=id_array(agent_ids))
