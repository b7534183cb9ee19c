"""Finds work for the sweeper. None of it reads messages, so history does not slow it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.ids import NO_ID

_SQL = load_queries(__file__)


class AgentPage(NamedTuple):
    by_workspace: dict[str, list[str]]
    # Where the next page starts. After the last page it is the beginning again.
    after: tuple[str, str]


FIRST_PAGE = (NO_ID, NO_ID)


def overdue_channels(conn: Connection, waited: timedelta, most: int) -> list[tuple[str, str]]:
    rows = _SQL["OverdueChannels"].rows(conn, waited=waited, most=most)
    return [(row.workspace_id, row.channel_id) for row in rows]


def lapsed_turns(conn: Connection, most: int) -> dict[str, dict[str, str]]:
    """By workspace and agent: the open turns that are past their lease."""
    turns: dict[str, dict[str, str]] = defaultdict(dict)
    for row in _SQL["LapsedTurns"].rows(conn, most=most):
        turns[row.workspace_id][row.agent_id] = row.turn_id
    return turns


def agent_page(
    conn: Connection, after: tuple[str, str], most: int, *, listening: bool
) -> AgentPage:
    query = _SQL["ListeningAgentsAfter" if listening else "AgentsAfter"]
    rows = query.rows(conn, agent_id=after[0], workspace_id=after[1], most=most)
    by_workspace = defaultdict(list)
    for agent_id, workspace_id in rows:
        by_workspace[workspace_id].append(agent_id)
    return AgentPage(by_workspace, (rows[-1][0], rows[-1][1]) if len(rows) == most else FIRST_PAGE)


def outdated_presences(conn: Connection, most: int) -> dict[str, list[str]]:
    agent_ids = defaultdict(list)
    for row in _SQL["OutdatedPresences"].rows(conn, most=most):
        agent_ids[row.workspace_id].append(row.agent_id)
    return agent_ids


def agents_short_of_cursors(conn: Connection, agent_ids: Iterable[str]) -> list[str]:
    return _SQL["AgentsShortOfCursors"].column(conn, agent_ids=id_array(agent_ids))


def unoffered_mail(
    conn: Connection, agent_ids: Iterable[str], waited: timedelta
) -> Sequence[AnyRow]:
    """For each channel and kind, the first mail that seems to have been missed, and its wait."""
    return _SQL["UnofferedMail"].rows(conn, agent_ids=id_array(agent_ids), waited=waited)


def workspaces_with_pending_events(conn: Connection) -> list[str]:
    return _SQL["WorkspacesWithPendingEvents"].column(conn)


def workspaces_with_new_parked(conn: Connection) -> list[str]:
    return _SQL["WorkspacesWithNewParked"].column(conn)


def workspaces_with_aged_events(conn: Connection, age: timedelta) -> list[str]:
    return _SQL["WorkspacesWithAgedEvents"].column(conn, age=age)


def workspaces_with_old_events(conn: Connection, age: timedelta) -> list[str]:
    return _SQL["WorkspacesWithOldEvents"].column(conn, age=age)


def workspaces_with_old_activity(conn: Connection, age: timedelta) -> list[str]:
    return _SQL["WorkspacesWithOldActivity"].column(conn, age=age)


def prune_nodes(conn: Connection) -> int:
    return _SQL["PruneNodes"].run(conn)
