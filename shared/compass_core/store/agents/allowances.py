"""How many agents an agent may spawn: its owner asks, and a workspace admin approves."""

from sqlalchemy import Connection

from compass.v1 import identity_pb2 as pb
from compass_core.caller import Caller, Level
from compass_core.db.queries import AnyRow, load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument
from compass_core.rules.handles import unknown_handles
from compass_core.rules.names import quoted
from compass_core.rules.paging import Page, Paging
from compass_core.settings import Limits
from compass_core.store.agents import agents
from compass_core.store.base import accounts, events, identities

_SQL = load_queries(__file__)


def set_allowance(
    conn: Connection, caller: Caller, request: pb.SetSpawnAllowanceRequest, limits: Limits
) -> pb.SpawnAllowance:
    if request.allowance > limits.max_agents_per_owner:
        raise InvalidArgument(
            f"The allowance {request.allowance} is over the {limits.max_agents_per_owner} agents "
            "that an owner may have in a workspace. Ask for fewer."
        )
    agents.lock_tree(conn, caller.owner_id)
    agent = accounts.resolve_own_agents(conn, caller, [request.agent_handle])[request.agent_handle]
    _SQL["RequestAllowance"].run(
        conn, id=agent.id, most=request.allowance, approved=caller.level >= Level.ADMIN
    )
    return _changed(conn, agent.id)


def approve_allowance(
    conn: Connection, caller: Caller, request: pb.ApproveSpawnAllowanceRequest
) -> pb.SpawnAllowance:
    current = None
    if agent := identities.find_agent(conn, caller, request.agent_handle):
        agents.lock_tree(conn, agent.owner_id)
        current = _SQL["AllowanceOfAgent"].first(conn, id=agent.id)
    if current is None:
        raise unknown_handles([request.agent_handle], "agent of a member")
    if request.allowance > current.requested:
        raise FailedPrecondition(
            f"The owner of {quoted(current.agent_handle)} asked for {current.requested}, not "
            f"{request.allowance}. Approve no more than that, or ask the owner to raise it."
        )
    _SQL["ApproveAllowance"].run(conn, id=current.agent_account_id, most=request.allowance)
    return _changed(conn, current.agent_account_id)


def list_allowances(conn: Connection, caller: Caller, paging: Paging) -> Page[pb.SpawnAllowance]:
    rows = _SQL["Allowances"].rows(
        conn,
        everyone=caller.level >= Level.ADMIN,
        owner_id=caller.owner_id,
        after=paging.after_id(),
        most=paging.most_rows,
    )
    return paging.page(rows, lambda row: row.agent_account_id, _to_allowance)


def _changed(conn: Connection, agent_id: str) -> pb.SpawnAllowance:
    events.record(conn, "account_changed", agent_id)
    return _to_allowance(_SQL["AllowanceOfAgent"].one(conn, id=agent_id))


def _to_allowance(row: AnyRow) -> pb.SpawnAllowance:
    return pb.SpawnAllowance(**row._asdict())
