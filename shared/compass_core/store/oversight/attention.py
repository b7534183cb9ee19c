"""Which mail starts an agent's turns."""

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.store.agents import overseen
from compass_core.store.base import access, events

_SQL = load_queries(__file__)


def set_attention(conn: Connection, caller: Caller, agent_handle: str, mentions_only: bool) -> str:
    """Returns the agent's id."""
    agent = overseen.one(conn, caller, agent_handle, "direct")
    if _SQL["SetAttention"].run(conn, id=agent.id, mentions_only=mentions_only):
        events.record(conn, "account_changed", agent.id)
        access.recheck_agents(conn, [agent.id])
    return agent.id
