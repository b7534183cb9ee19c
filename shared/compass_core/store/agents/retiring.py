"""Ending an agent in a workspace.

Its account stays, for its messages to name, but as the kind `retired` with no owner or parent.
That takes it out of every index that a list, a look-up or a walk reads.
"""

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import NotFound
from compass_core.rules.names import distinct_name, quoted, stored_fold
from compass_core.settings import Limits
from compass_core.store.agents import agents, conversion, fences, spawning
from compass_core.store.base import access, accounts, events, identities, spending, sweep_set
from compass_core.store.channels import channels, coordination, removals
from compass_core.store.messages import streaming

_SQL = load_queries(__file__)


def retire_agent(conn: Connection, caller: Caller, agent_handle: str, limits: Limits) -> None:
    agents.lock_tree(conn, caller.owner_id)
    if caller.is_person and _retire_unplaced(conn, caller, agent_handle):
        return
    found = accounts.resolve_own_agents(conn, caller, [agent_handle])[agent_handle]
    if caller.id != found.owner_id and caller.id not in agents.superiors(conn, found.id):
        raise NotFound(
            f"{quoted(agent_handle)} is not found among the agents that answer to you: those "
            "that you spawned, and your descendants unless a peer of theirs moved them there. Ask "
            "its owner."
        )
    fences.check_retiring(conn, caller, found.id)
    above = agents.lineage(conn, found.id) - {found.id}

    # Other writers lock a channel before an account. One may add a channel in between.
    _SQL["LockChannelsOfAgent"].run(conn, id=found.id)
    agent = _SQL["LockAgent"].one(conn, id=found.id)
    its_channels = _SQL["LockChannelsOfAgent"].rows(conn, id=agent.id)
    _SQL["LockIdentity"].run(conn, id=agent.id)
    _SQL["HoldHeads"].run(conn, channel_ids=id_array(each.id for each in its_channels))

    _SQL["DropMail"].run(conn, id=agent.id)
    _SQL["DropReader"].run(conn, id=agent.id)
    streaming.release_posts_of(conn, [agent.id])
    events.record_tree_changes(conn, above, left_subtree=agent.id)
    for channel in its_channels:
        if channel.anchor_id == agent.id:
            _move_up(conn, agent, channel, limits)
    spending.drop_limits(conn, agent.id)
    fences.pass_on(conn, agent.id)
    report_ids = _SQL["PromoteReports"].column(
        conn, id=agent.id, parent_id=agent.parent_id, by_peer=agent.moved_by_peer
    )
    coordination.follow_moves(conn, report_ids, agent.id, agent.parent_id, limits)
    for channel in its_channels:
        _leave_behind(conn, agent, channel, limits)
    _SQL["LeaveChannels"].run(conn, id=agent.id)
    removals.pass_on(conn, agent.id)

    # Before those that it spawned are passed on, so that their streams are checked too.
    access.revoke_access(conn, agent.id, [caller.workspace_id])
    spawning.release(conn, agent.id, None if agent.moved_by_peer else agent.parent_id)
    _SQL["RetireAccount"].run(conn, id=agent.id, owner_id=agent.owner_id)
    _SQL["RetireIdentityIfUnplaced"].run(conn, id=agent.id)
    events.record(conn, "account_changed", agent.id)


def _retire_unplaced(conn: Connection, owner: Caller, typed: str) -> bool:
    """End an agent that was registered and is in no workspace. False if it is not one."""
    agent = identities.find_agent(conn, owner, typed)
    if agent is None or agent.owner_id != owner.id or _SQL["IsAnywhere"].value(conn, id=agent.id):
        return False
    _SQL["LockIdentity"].run(conn, id=agent.id)
    # A grant may have placed it before the lock.
    return bool(_SQL["RetireIdentityIfUnplaced"].value(conn, id=agent.id))


def _move_up(conn: Connection, agent: AnyRow, channel: AnyRow, limits: Limits) -> None:
    """Hang an attached channel on the agent's parent, or for a root's at the root."""
    name = channel.name
    # On the parent, it would take in that one's whole subtree.
    if channel.is_tree and (agent.parent_id is None or channel.has_access_list):
        sweep_set.reconcile_cursors(conn, channel.id, conversion.make_explicit(conn, channel.id))
    if agent.parent_id and _is_taken(conn, agent.parent_id, name):
        name = f"{name}-{agent.handle}"
        if len(name) > limits.max_name_length or _is_taken(conn, agent.parent_id, name):
            name = distinct_name(name, channel.id, limits)
    with channels.unique_name(name, "on its parent"):
        _SQL["Reanchor"].run(
            conn, id=channel.id, anchor_id=agent.parent_id, name=name, folded_name=stored_fold(name)
        )
    events.record(conn, "channel_changed", channel.id, old_anchor_id=agent.id)


def _is_taken(conn: Connection, anchor_id: str, name: str) -> bool:
    return bool(_SQL["NameIsTaken"].value(conn, anchor_id=anchor_id, name=name))


def _leave_behind(conn: Connection, agent: AnyRow, channel: AnyRow, limits: Limits) -> None:
    is_its_own = channel.owner_id == agent.id
    if is_its_own and channel.purpose == "ordinary":
        # Otherwise nobody could post there or change that. An agent's user is always a member.
        _SQL["PassOwnership"].run(conn, id=channel.id, owner_id=agent.owner_id)
    elif is_its_own or channel.id == agent.home_channel_id or channel.purpose == "dm":
        # Named after the handle, which the next agent may take.
        name = distinct_name(f"{channel.name}-retired", channel.id, limits)
        _SQL["RetireChannel"].run(conn, id=channel.id, name=name)
