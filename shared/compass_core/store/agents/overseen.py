"""The agents that a person may step in on: their own or, for an admin, all in the workspace.

A change locks their trees, so that no child can be made or moved, and miss it.
"""

from sqlalchemy import Connection

from compass_core.caller import Caller, Level
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import InvalidArgument
from compass_core.rules.handles import unknown_handles
from compass_core.store.base import accounts, identities

_SQL = load_queries(__file__)


def one(conn: Connection, caller: Caller, typed: str, verb: str) -> identities.AgentIdentity:
    agent = identities.find_agent(conn, caller, typed)
    is_theirs = agent is not None and (agent.owner_id == caller.id or caller.level is Level.ADMIN)
    if agent is None or not is_theirs or not _SQL["LockTreeOf"].run(conn, agent_id=agent.id):
        raise unknown_handles([typed], f"agent that you may {verb}")
    return agent


def watched(conn: Connection, caller: Caller, typed: str) -> identities.AgentIdentity:
    """For a read, which takes no lock, and which an owner's agents may make too."""
    agent = identities.find_agent(conn, caller, typed)
    if agent is None or not _SQL["IsOverseen"].value(conn, **whose(caller), agent_id=agent.id):
        raise unknown_handles([typed], "agent that you may look into")
    return agent


def chosen(
    conn: Connection, caller: Caller, typed: str, verb: str, *, subtree: bool, everyone: bool
) -> list[str]:
    if not everyone:
        agent_id = one(conn, caller, typed, verb).id
        return accounts.subtrees(conn, [agent_id]) if subtree else [agent_id]
    if typed:
        raise InvalidArgument("The request names an agent, and also asks for all. Choose one.")
    owner_ids = _SQL["LockOwners"].column(conn, **whose(caller))
    return _SQL["AgentsOf"].column(conn, owner_ids=id_array(owner_ids))


def whose(caller: Caller) -> dict[str, object]:
    """The parameters of a statement that keeps to those agents."""
    return {"owner_id": caller.owner_id, "is_admin": caller.level is Level.ADMIN}
