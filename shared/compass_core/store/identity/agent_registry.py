"""A person's agents apart from any workspace: registering, listing and suspending them."""

from sqlalchemy import Connection

from compass.v1 import identity_pb2 as pb
from compass_core.caller import Caller, Level
from compass_core.db.database import enter_workspace
from compass_core.db.queries import AnyRow, load_queries
from compass_core.errors import AlreadyExists, ResourceExhausted
from compass_core.ids import new_id
from compass_core.rules.handles import check_new_handle
from compass_core.rules.names import check_label, quoted
from compass_core.rules.paging import Page, Paging
from compass_core.settings import Limits
from compass_core.store.base import access, events, identities

_SQL = load_queries(__file__)


def register_agent(
    conn: Connection, caller: Caller, request: pb.RegisterAgentRequest, limits: Limits
) -> pb.RegisteredAgent:
    check_new_handle(request.handle, limits)
    check_label(request.display_name, "display name")
    agent_id = new_id()
    _SQL["LockOwner"].run(conn, owner_id=caller.id)
    if not _SQL["RegisterUnplaced"].run(
        conn,
        account_id=agent_id,
        owner_id=caller.id,
        handle=request.handle,
        display_name=request.display_name,
    ):
        raise AlreadyExists(
            f"You already have an agent named {quoted(request.handle)}. Choose another handle."
        )
    if _SQL["CountAgents"].value(conn, owner_id=caller.id) > limits.max_agents_per_owner:
        raise ResourceExhausted(
            f"A person with {limits.max_agents_per_owner} agents can register no more. Retire one, "
            "or ask the operator to raise COMPASS_MAX_AGENTS_PER_OWNER."
        )
    return pb.RegisteredAgent(
        account_id=agent_id,
        handle=request.handle,
        display_name=request.display_name,
        owner_handle=caller.handle,
    )


def list_my_agents(conn: Connection, caller: Caller, paging: Paging) -> Page[pb.RegisteredAgent]:
    rows = _SQL["MyAgents"].rows(
        conn, owner_id=caller.id, after=paging.after(), most=paging.most_rows
    )
    return paging.page(rows, lambda row: row.handle, _to_agent)


def list_workspace_agents(
    conn: Connection, caller: Caller, paging: Paging
) -> Page[pb.RegisteredAgent]:
    after_owner, _, after = paging.after().partition("/")
    rows = _SQL["WorkspaceAgents"].rows(
        conn,
        caller_id=caller.id,
        everyones=caller.level is Level.ADMIN,
        after_owner=after_owner,
        after=after,
        most=paging.most_rows,
    )
    return paging.page(rows, lambda row: f"{row.owner_handle}/{row.handle}", _to_agent)


def set_suspended(conn: Connection, caller: Caller, request: pb.SetAgentSuspendedRequest) -> None:
    agent_id = identities.own_agent_id(conn, caller, request.agent_handle)
    if not _SQL["SetSuspended"].run(conn, id=agent_id, suspended=request.suspended):
        return
    workspace_ids = _SQL["GrantedWorkspaces"].column(conn, id=agent_id)
    for workspace_id in workspace_ids:
        enter_workspace(conn, workspace_id)
        events.record(conn, "account_changed", agent_id)
    if request.suspended:
        access.revoke_access(conn, agent_id, workspace_ids)


def _to_agent(row: AnyRow) -> pb.RegisteredAgent:
    return pb.RegisteredAgent(
        account_id=row.id,
        handle=row.handle,
        display_name=row.display_name,
        owner_handle=row.owner_handle,
        suspended=row.suspended_at is not None,
        grants=[
            pb.AgentGrant(
                workspace_slug=slug,
                level=pb.GrantLevel.Value(f"GRANT_LEVEL_{level.upper()}"),
                granted_by_handle=by,
            )
            for slug, level, by in row.grants or ()
        ],
    )
