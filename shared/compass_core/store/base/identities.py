"""People and agents as they exist across workspaces."""

from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1 import identity_pb2
from compass_core.caller import Caller, Level
from compass_core.db.queries import load_queries
from compass_core.ids import NO_ID
from compass_core.rules.handles import parse_reference, unknown_handles
from compass_core.store.base import accounts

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


def own_agent_id(conn: Connection, caller: Caller, typed: str) -> str:
    agent = find_agent(conn, caller, typed)
    if agent is None or agent.owner_id != caller.id:
        raise unknown_handles([typed], "agent of yours")
    return agent.id


def find_person(conn: Connection, typed: str) -> str:
    """The id of the person of that name in any workspace, or else NO_ID."""
    if (reference := parse_reference(typed)) is None or reference.owner:
        return NO_ID
    return _SQL["FindPerson"].value(conn, handle=reference.name) or NO_ID


def reachable_workspaces(
    conn: Connection, identity_id: str
) -> dict[str, identity_pb2.WorkspaceAccess]:
    """By workspace id, in the order entered."""
    return {
        row.workspace_id: identity_pb2.WorkspaceAccess(
            slug=row.slug,
            organization=row.organization,
            level=identity_pb2.GRANT_LEVEL_READ
            if row.level == "read"
            else identity_pb2.GRANT_LEVEL_WRITE,
        )
        for row in _SQL["ReachableWorkspaces"].rows(conn, identity_id=identity_id)
    }


def describe(conn: Connection, caller: Caller) -> identity_pb2.GetCurrentIdentityResponse:
    """The caller's account, without a place in the tree if it has no workspace, and its reach."""
    if caller.level is Level.NONE:
        account = accounts.to_account(_SQL["UnplacedAccount"].one(conn, identity_id=caller.id))
    else:
        account = accounts.load(conn, caller.id)
    only_id = _SQL["WorkspaceOfKey"].value(conn, key_id=caller.key_id)
    reachable = reachable_workspaces(conn, caller.id)
    has_parent = bool(account.agent.parent_agent_id)
    ancestors = _SQL["Ancestors"].rows(conn, identity_id=caller.id) if has_parent else ()
    return identity_pb2.GetCurrentIdentityResponse(
        account=account,
        workspaces=[each for id_, each in reachable.items() if only_id in (None, id_)],
        workspace_slug=caller.workspace_slug,
        ancestor_agent_ids=[row.ancestor_id for row in ancestors],
    )
