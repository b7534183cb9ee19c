"""The changes that agents attempted, and how each came out. Never their arguments."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from compass.v1 import identity_pb2 as pb
from compass_core.caller import Caller, Level
from compass_core.db.queries import AnyRow, Statement, json_rows, load_queries
from compass_core.rules.handles import unknown_handles
from compass_core.rules.paging import Page, Paging
from compass_core.store.base import identities

_SQL = load_queries(__file__)

_DEFAULT_PAGE = 100
_LARGEST_PAGE = 1_000
_AFTER_EVERY_ID = "ffffffff-ffff-ffff-ffff-ffffffffffff"


class Attempt(NamedTuple):
    id: str
    agent_id: str
    owner_id: str
    operation: str
    outcome: Literal["succeeded", "refused", "failed"] | None = None
    status: str = ""
    times: int = 1


def recording(attempts: Sequence[Attempt]) -> Statement[int]:
    """Writes each attempt, over what was recorded of it before."""
    latest = {attempt.id: attempt._asdict() for attempt in attempts}
    return Statement(_SQL["RecordActivity"], {"attempts": json_rows(list(latest.values()))}, len)


def list_activity(
    conn: Connection, caller: Caller, request: pb.ListActivityRequest
) -> Page[pb.Activity]:
    size = min(request.page_size or _DEFAULT_PAGE, _LARGEST_PAGE)
    paging = Paging("activity", size, request.page_token)
    if typed := request.agent_handle:
        agent = identities.find_agent(conn, caller, typed)
        if agent is None or not _may_follow(conn, caller, agent):
            raise unknown_handles([typed], "agent whose activity you may see")
        query, whose = "ActivityOfAgent", agent.id
    elif caller.level is Level.ADMIN:
        query, whose = "ActivityOfWorkspace", caller.workspace_id
    else:
        query, whose = "ActivityOfAgent" if caller.is_agent else "ActivityOfOwner", caller.id
    before = paging.after_id() if paging.token else _AFTER_EVERY_ID
    rows = _SQL[query].rows(conn, whose=whose, before=before, most=paging.most_rows)
    return paging.page(rows, lambda row: row.id, _to_activity)


def prune(conn: Connection, age: timedelta, most: int) -> int:
    return _SQL["PruneActivity"].run(conn, age=age, most=most)


def _may_follow(conn: Connection, caller: Caller, agent: identities.AgentIdentity) -> bool:
    if caller.id in (agent.id, agent.owner_id):
        return True
    return caller.level is Level.ADMIN and bool(_SQL["HasAccount"].value(conn, id=agent.id))


def _to_activity(row: AnyRow) -> pb.Activity:
    return pb.Activity(
        id=row.id,
        agent_account_id=row.agent_id,
        agent_handle=row.agent_handle,
        owner_handle=row.owner_handle,
        operation=row.operation,
        outcome=pb.ActivityOutcome.Value(f"ACTIVITY_OUTCOME_{(row.outcome or 'unknown').upper()}"),
        status=row.status,
        at_unix_ms=int(row.at.timestamp() * 1000),
        count=row.times,
    )
