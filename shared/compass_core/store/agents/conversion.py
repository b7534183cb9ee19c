"""Turning a TREE channel into an EXPLICIT one."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument
from compass_core.rules.names import quoted
from compass_core.store.agents import agents
from compass_core.store.base import access, events, sweep_set
from compass_core.store.channels import channel_access, channel_reads, channels, groups
from compass_core.store.channels.channel_access import SeenChannel

_SQL = load_queries(__file__)


def convert_channel(
    conn: Connection, caller: Caller, request: comms_pb2.ConvertChannelRequest
) -> comms_pb2.Channel:
    # A participant of a TREE channel has the anchor's owner, so this holds the subtree still.
    agents.lock_tree(conn, caller.owner_id)
    channel = channel_access.require_participation(conn, caller, request.channel_id, lock=True)
    if not channel.is_tree:
        raise InvalidArgument(
            f"{quoted(channel.name)} is EXPLICIT already. Only a TREE channel can be converted."
        )
    channel_access.check_may_change(caller, channel, "mode")
    group_id = None
    if request.shared_group_id:
        group_id = _destination(conn, caller, channel, request.shared_group_id)

    moved_out = make_explicit(conn, channel.id)
    if group_id:
        with channels.unique_name(channel.name, "in that group"):
            _SQL["MoveToSharedGroup"].run(conn, id=channel.id, group_id=group_id)
    # Nobody loses sight: the audience stays, or grows to the whole workspace.
    events.record(conn, "channel_changed", channel.id)
    converted = channel_reads.load(conn, caller, channel.id)
    sweep_set.reconcile_cursors(conn, channel.id, moved_out)
    access.narrow_access(conn)
    return converted


def make_explicit(conn: Connection, channel_id: str) -> list[str]:
    """Store the participants as members. Returns those whose cursors are left to reconcile."""
    _SQL["StoreParticipants"].run(conn, id=channel_id)
    moved_out = _SQL["DropOverrides"].column(conn, id=channel_id)
    _SQL["MakeExplicit"].run(conn, id=channel_id)
    return moved_out


def _destination(conn: Connection, caller: Caller, channel: SeenChannel, typed_id: str) -> str:
    group = groups.require_usable(conn, caller, typed_id)
    if not group.is_shared:
        raise InvalidArgument(
            f"The group {quoted(group.name)} is not SHARED. Name a SHARED group, or none."
        )
    if caller.is_agent and caller.id != channel.anchor_id:
        raise FailedPrecondition(
            "Only the anchor or its owner may share this channel with the workspace. "
            "Ask one of them, or clear shared_group_id."
        )
    return group.id
