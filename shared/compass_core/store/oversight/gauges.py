"""Counts what waits, for the sweeper's gauges. Each statement is bounded and reads no message."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.db.queries import id_array, load_queries

_SQL = load_queries(__file__)


class Backlog(NamedTuple):
    oldest_unrouted_seconds: float
    unrouted: int
    set_aside: int
    parked: int
    over_budget: int
    author_paused: int


class Stalls(NamedTuple):
    """The seconds for which each kind of work has stood still."""

    hand_over: float
    leases: float
    events: float


class Lag(NamedTuple):
    # "listening", "absent" or "paused".
    state: str
    agents: int
    messages: int
    # Owed to any one agent.
    most: int


def backlog(conn: Connection, most: int) -> Backlog:
    """Across workspaces. Parked and paused messages are counted up to `most`."""
    return Backlog(*_SQL["Backlog"].one(conn, most=most))


def waiting_jobs(conn: Connection, most: int) -> tuple[int, float]:
    """Across workspaces: how many, up to `most` in each queue, and the seconds of the oldest."""
    jobs, seconds = _SQL["WaitingJobs"].one(conn, most=most)
    return jobs, seconds


def stalls(conn: Connection) -> Stalls:
    """In the transaction's workspace, or with none in all."""
    return Stalls(*_SQL["Stalls"].one(conn))


def lag(conn: Connection, agent_ids: Iterable[str]) -> list[Lag]:
    """What these agents are owed and have access to, apart from what is parked."""
    return [Lag(*row) for row in _SQL["Lag"].rows(conn, agent_ids=id_array(agent_ids))]
