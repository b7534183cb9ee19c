"""Creating agents and moving them in the tree.

Whatever writes an agent's parent first locks the owner's account. A tree never spans two owners,
so that makes the checks for cycles and depth safe from races.
"""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller, Level
from compass_core.db.queries import load_queries
from compass_core.errors import AlreadyExists, FailedPrecondition, ResourceExhausted
from compass_core.ids import new_id
from compass_core.rules.handles import check_new_handle, unknown_handles
from compass_core.rules.names import check_label, quoted
from compass_core.settings import Limits
from compass_core.store.agents import fences
from compass_core.store.base import access, accounts, events, spending, sweep_set
from compass_core.store.base.identities import AgentIdentity
from compass_core.store.channels import coordination

_SQL = load_queries(__file__)


def lock_tree(conn: Connection, owner_id: str) -> None:
    """Keep this owner's agents from being made or moved. Take it before any channel's lock."""
    _SQL["LockTree"].run(conn, owner_id=owner_id)


def create_agent(
    conn: Connection, caller: Caller, request: comms_pb2.CreateAgentRequest, limits: Limits
) -> comms_pb2.Account:
    check_new_handle(request.handle, limits)
    check_label(request.display_name, "display name")
    check_label(request.role, "role")
    lock_tree(conn, caller.owner_id)
    parent_id = accounts.own_agent_id(conn, caller, request.parent_handle)
    if caller.is_agent and parent_id != caller.id:
        its, callers = lineage(conn, parent_id), lineage(conn, caller.id)
        fences.check_crossing(conn, caller, its - callers)
        fences.check_leaving(conn, caller, callers - its)
    agent = AgentIdentity(new_id(), request.handle, caller.owner_id)
    if not _SQL["RegisterAgent"].value(
        conn,
        **agent._asdict(),
        display_name=request.display_name,
        granted=caller.level is Level.ADMIN,
    ):
        raise AlreadyExists(
            f"You already have an agent named {quoted(agent.handle)}. Choose another handle."
        )
    _place(conn, agent, parent_id, request.role, limits)
    return accounts.load(conn, agent.id)


def ensure_placed(conn: Connection, agent: AgentIdentity, limits: Limits) -> None:
    """Give an agent from another workspace an account in this one, as a root."""
    lock_tree(conn, agent.owner_id)
    if not _SQL["HoldIdentity"].first(conn, id=agent.id):
        raise unknown_handles([agent.handle], "agent of a member")
    if not _SQL["IsPlaced"].value(conn, id=agent.id):
        _place(conn, agent, None, "", limits)


def reparent_agent(
    conn: Connection, caller: Caller, request: comms_pb2.ReparentAgentRequest, limits: Limits
) -> comms_pb2.Account:
    typed, typed_parent = request.agent_handle, request.new_parent_handle
    lock_tree(conn, caller.owner_id)
    found = accounts.resolve_own_agents(
        conn, caller, [typed, typed_parent] if typed_parent else [typed]
    )
    agent = found[typed]
    parent_id = found[typed_parent].id if typed_parent else None

    above_after = lineage(conn, parent_id)
    if agent.id in above_after:
        raise FailedPrecondition(
            f"{quoted(agent.handle)} cannot move under {quoted(typed_parent)}, which is itself or "
            "its descendant. Choose a parent outside its subtree."
        )
    above_before = lineage(conn, agent.id) - {agent.id}
    fences.check_crossing(conn, caller, above_before ^ above_after)
    fences.check_leaving(conn, caller, above_before - above_after)
    if len(above_after) > len(above_before):
        _check_depth(len(above_after) + _SQL["SubtreeHeight"].value(conn, id=agent.id), limits)

    old_parent_id = _SQL["Parent"].value(conn, id=agent.id)
    moved = parent_id != old_parent_id
    by_peer = caller.id not in (agent.owner_id, agent.id) and caller.id not in superiors(
        conn, agent.id
    )
    # Naming the parent that it has confirms a peer's move, but a peer cannot cast doubt that way.
    if moved or not by_peer:
        budget = _hop_budget(conn, agent.id, limits)
        _SQL["SetParent"].run(conn, id=agent.id, parent_id=parent_id, by_peer=by_peer)
        # Only the owner may loosen the loop breaker.
        if caller.is_agent and _hop_budget(conn, agent.id, limits) > budget:
            _SQL["KeepHopBudget"].run(conn, id=agent.id, hops=budget)
    account = accounts.load(conn, agent.id)
    if moved:
        events.record(conn, "account_changed", agent.id)
        events.record_tree_changes(conn, above_after - above_before, entered_subtree=agent.id)
        events.record_tree_changes(conn, above_before - above_after, left_subtree=agent.id)
        coordination.follow_moves(conn, [agent.id], old_parent_id, parent_id, limits)
        spending.follow_move(conn, agent.id, above_before ^ above_after)
        access.narrow_access(conn)
    return account


def _place(
    conn: Connection, agent: AgentIdentity, parent_id: str | None, role: str, limits: Limits
) -> None:
    if _SQL["CountAgentIn"].value(conn, owner_id=agent.owner_id) > limits.max_agents_per_owner:
        raise ResourceExhausted(
            f"An owner may have {limits.max_agents_per_owner} agents in a workspace, and this one "
            "has that many. Reuse one, or ask the operator to raise COMPASS_MAX_AGENTS_PER_OWNER."
        )
    above = lineage(conn, parent_id)
    _check_depth(len(above) + 1, limits)
    home_id = new_id()
    _SQL["PlaceAgent"].run(conn, **agent._asdict(), parent_id=parent_id, role=role, home_id=home_id)
    events.record_tree_changes(conn, above, entered_subtree=agent.id)
    sweep_set.reconcile_cursors(conn, home_id, [agent.id])
    coordination.follow_moves(conn, [agent.id], None, parent_id, limits)


def lineage(conn: Connection, agent_id: str | None) -> set[str]:
    """An agent and its ancestors."""
    return set(_SQL["Lineage"].column(conn, id=agent_id)) if agent_id else set()


def superiors(conn: Connection, agent_id: str) -> set[str]:
    """The agents with a say over this one: its spawner, its parent, and in turn theirs.

    Any agent may move any other, so a parent that a mere peer chose does not count.
    """
    return set(_SQL["Superiors"].column(conn, id=agent_id))


def _hop_budget(conn: Connection, agent_id: str, limits: Limits) -> int:
    return int(_SQL["HopBudget"].value(conn, id=agent_id) or limits.hop_budget)


def _check_depth(depth: int, limits: Limits) -> None:
    if depth > limits.max_tree_depth:
        raise FailedPrecondition(
            f"The tree would have a depth of {depth}; the limit is {limits.max_tree_depth}. "
            "Choose a parent nearer the root."
        )
