"""People and agents as they exist across workspaces."""

from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1 import comms_pb2, identity_pb2
from compass_core.caller import Caller, Level
from compass_core.handles import parse_reference
from compass_core.store import accounts
from compass_core.store.queries import load_queries

_SQL = load_queries(__file__)


class AgentIdentity(NamedTuple):
    id: str
    handle: str
    owner_id: str


def find_agent(conn: Connection, caller: Caller, typed: str) -> AgentIdentity | None:
    """The agent of that name, in this workspace or not. It does not ask who may see it."""
    if (reference := parse_reference(typed)) is None:
        return None
    row = _SQL["FindAgent"].first(
        conn, owner=reference.owner, name=reference.name, owner_id=caller.owner_id
    )
    return AgentIdentity(*row) if row else None


def reachable_workspaces(
    conn: Connection, identity_id: str
) -> dict[str, identity_pb2.WorkspaceAccess]:
    """By workspace id, in the order entered."""
    return {
        row.workspace_id: identity_pb2.WorkspaceAccess(
            slug=row.slug,
            level=identity_pb2.GRANT_LEVEL_READ
            if row.level == "read"
            else identity_pb2.GRANT_LEVEL_WRITE,
        )
        for row in _SQL["ReachableWorkspaces"].rows(conn, identity_id=identity_id)
    }


def describe(
    conn: Connection, caller: Caller
) -> tuple[comms_pb2.Account, list[identity_pb2.WorkspaceAccess]]:
    """The caller's account, without a place in the tree if it has no workspace, and its reach."""
    if caller.level is Level.NONE:
        account = accounts.to_account(_SQL["UnplacedAccount"].one(conn, identity_id=caller.id))
    else:
        account = accounts.load(conn, caller.id)
    return account, list(reachable_workspaces(conn, caller.id).values())
