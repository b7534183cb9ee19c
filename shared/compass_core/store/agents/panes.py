"""An agent's own pane, which the wire calls its workspace. Its id is the agent's."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller, Level
from compass_core.db.queries import load_queries
from compass_core.rules.handles import unknown_handles
from compass_core.store.base import accounts, events

_SQL = load_queries(__file__)


def open_pane(conn: Connection, caller: Caller, agent_handle: str) -> comms_pb2.AgentWorkspace:
    agent = accounts.look_up(conn, caller, [agent_handle], agents_only=True).get(agent_handle)
    if not agent or not _SQL["SharesHome"].value(conn, agent_id=agent.id, caller_id=caller.id):
        raise unknown_handles([agent_handle], "agent whose home channel you are in")
    if caller.level >= Level.WRITE and _SQL["MarkPaneOpened"].run(conn, agent_id=agent.id):
        events.record(conn, "agent_workspace_changed", agent.id)
    return comms_pb2.AgentWorkspace(id=agent.id, agent_account_id=agent.id)
