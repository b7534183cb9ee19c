"""Each manager's channel to its direct reports.

Nothing else changes these channels' members, so a write of an agent's parent keeps them true by
adding and removing that one agent. The caller holds the lock on the owner's tree.
"""

from sqlalchemy import Connection

from compass_core.db.queries import load_queries
from compass_core.ids import new_id
from compass_core.rules.names import COORDINATION_GROUP, distinct_name
from compass_core.settings import Limits
from compass_core.store.base import events, sweep_set
from compass_core.store.channels import channel_members, groups

_SQL = load_queries(__file__)


def follow_moves(
    conn: Connection,
    agent_ids: list[str],
    old_manager_id: str | None,
    new_manager_id: str | None,
    limits: Limits,
) -> None:
    """Call it once the agents' new parent is written."""
    if not agent_ids:
        return
    # Every writer locks channels, then their heads, and the access version last. Leaving takes
    # that version, so it comes after joining.
    left_id = _lock_channel(conn, old_manager_id) if old_manager_id else None
    if new_manager_id:
        if channel_id := _lock_channel(conn, new_manager_id):
            _admit(conn, channel_id, agent_ids)
        else:
            _create(conn, new_manager_id, limits)
    if left_id:
        removed = channel_members.remove(conn, left_id, agent_ids)
        events.record(conn, "channel_changed", left_id, removed_account_ids=removed)
        sweep_set.reconcile_cursors(conn, left_id, removed)


def _lock_channel(conn: Connection, manager_id: str) -> str | None:
    row = _SQL["LockCoordinationChannel"].first(conn, manager_id=manager_id)
    return row.id if row else None


def _create(conn: Connection, manager_id: str, limits: Limits) -> None:
    handle, owner_id, report_ids = _SQL["ManagerAndReports"].one(conn, manager_id=manager_id)
    channel_id, name = new_id(), f"{handle}-coordination"
    if len(name) > limits.max_name_length:
        name = distinct_name(name, channel_id, limits)
    _SQL["InsertCoordinationChannel"].run(
        conn,
        id=channel_id,
        name=name,
        group_id=groups.reserved_group_id(conn, owner_id, COORDINATION_GROUP),
        manager_id=manager_id,
    )
    _admit(conn, channel_id, [owner_id, manager_id, *report_ids])


def _admit(conn: Connection, channel_id: str, account_ids: list[str]) -> None:
    channel_members.add(conn, channel_id, account_ids)
    events.record(conn, "channel_changed", channel_id)
    sweep_set.reconcile_cursors(conn, channel_id, account_ids)
