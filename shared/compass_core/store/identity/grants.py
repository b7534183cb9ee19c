"""What an agent may do in a workspace, as that workspace's admins decide."""

from sqlalchemy import Connection

from compass.v1 import identity_pb2
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import InvalidArgument
from compass_core.rules.handles import unknown_handles
from compass_core.settings import Limits
from compass_core.store.agents import agents
from compass_core.store.base import access, events, identities

_SQL = load_queries(__file__)

_STORED_LEVELS = {
    identity_pb2.GRANT_LEVEL_NONE: None,
    identity_pb2.GRANT_LEVEL_READ: "read",
    identity_pb2.GRANT_LEVEL_WRITE: "write",
}


def set_agent_grant(
    conn: Connection, caller: Caller, request: identity_pb2.SetAgentGrantRequest, limits: Limits
) -> None:
    if request.level not in _STORED_LEVELS:
        raise InvalidArgument(f"{request.level} is not a grant level. Use NONE, READ or WRITE.")
    agent = identities.find_agent(conn, caller, request.agent_handle)
    if agent is None or not _SQL["IsMember"].value(conn, user_id=agent.owner_id):
        raise unknown_handles([request.agent_handle], "agent of a member")
    if level := _STORED_LEVELS[request.level]:
        agents.ensure_placed(conn, agent, limits)
        if _SQL["SetGrant"].run(conn, agent_id=agent.id, level=level, granted_by=caller.id):
            events.record(conn, "account_changed", agent.id)
    elif _SQL["RemoveGrant"].run(conn, agent_id=agent.id):
        events.record(conn, "account_changed", agent.id)
        access.revoke_access(conn, agent.id, [caller.workspace_id])
