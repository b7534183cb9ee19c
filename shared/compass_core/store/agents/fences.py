"""Keeps agents from changing the tree where a person's access list or limit depends on it."""

from collections.abc import Collection

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.db.queries import id_array, load_queries
from compass_core.errors import FailedPrecondition
from compass_core.store.base import spending

_SQL = load_queries(__file__)


def check_crossing(conn: Connection, caller: Caller, root_ids: Collection[str]) -> None:
    """For putting an agent into the subtrees of these, or taking one out."""
    if caller.is_agent and root_ids and _SQL["HasFence"].value(conn, ids=id_array(root_ids)):
        raise FailedPrecondition(
            "An access list depends on who is in that part of the tree, so only a person may "
            "change that. Ask your owner."
        )


def check_leaving(conn: Connection, caller: Caller, root_ids: Collection[str]) -> None:
    """For taking an agent out of the subtrees of these, or making one outside them."""
    if caller.is_agent and spending.is_any_limited(conn, root_ids):
        raise FailedPrecondition(
            "That would put an agent outside a subtree that has a limit, which only a person may "
            "do. Choose a parent inside it, or ask your owner."
        )


def check_retiring(conn: Connection, caller: Caller, agent_id: str) -> None:
    if caller.is_agent and _SQL["AnchorsAccessList"].value(conn, id=agent_id):
        raise FailedPrecondition(
            "A channel with an access list hangs on that agent, so only a person may retire it. "
            "Ask your owner."
        )
    if caller.is_agent and spending.is_any_limited(conn, [agent_id]):
        raise FailedPrecondition("That agent has a limit, so only a person may retire it. Ask one.")


def pass_on(conn: Connection, agent_id: str) -> None:
    """Before an agent is retired: the others that its rules bind get rules of their own."""
    _SQL["PassOnRules"].run(conn, id=agent_id)
