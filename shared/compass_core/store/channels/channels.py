"""Creating channels, moving, renaming and archiving them, and setting their policy."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg.errors import UniqueViolation
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import AlreadyExists, InvalidArgument, NotFound
from compass_core.ids import new_id
from compass_core.rules.handles import check_handle_count
from compass_core.rules.names import clean_place_name, quoted, stored_fold
from compass_core.rules.policy import check_policy, owner_is_no_member
from compass_core.settings import Limits
from compass_core.store.base import access, accounts, events, sweep_set
from compass_core.store.channels import (
    channel_access,
    channel_members,
    channel_names,
    channel_reads,
    groups,
)

_SQL = load_queries(__file__)


def create_channel(
    conn: Connection, caller: Caller, request: comms_pb2.CreateChannelRequest, limits: Limits
) -> comms_pb2.Channel:
    name = clean_place_name(request.name, "channel name", limits)
    check_handle_count(limits, request.member_handles)
    is_tree = request.membership_mode == comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE
    _check_shape(request, is_tree=is_tree)
    check_policy(request, is_tree=is_tree)
    if request.queue:
        access.refuse_while_upgrading(conn)

    anchor_id = accounts.own_agent_id(conn, caller, request.parent_agent_handle)
    group_id, audience_id = None, caller.owner_id if anchor_id else None
    if request.group_id:
        group = groups.require_usable(conn, caller, request.group_id)
        group_id, audience_id = group.id, caller.workspace_id if group.is_shared else None

    owner_handles = [request.owner_handle] if request.owner_handle else []
    named = accounts.resolve_members(conn, caller, [*request.member_handles, *owner_handles])
    joining = channel_members.with_their_users(
        [caller, *(named[each] for each in request.member_handles)]
    )
    owner_id = named[request.owner_handle].id if request.owner_handle else None
    if owner_id and owner_id not in joining:
        raise owner_is_no_member(request)

    is_wary = request.exist_ok or request.refuse_look_alike
    if is_wary and (alike := channel_names.look_alike(conn, caller, name, anchor_id, group_id)):
        if request.exist_ok and alike.purpose == "ordinary":
            existing = channel_reads.load(conn, caller, alike.id)
            if request.queue and not existing.queue:
                raise AlreadyExists(
                    f"The channel {quoted(alike.name)} is already there, and is no queue. "
                    "Choose another name or place."
                )
            return existing
        raise AlreadyExists(
            f"There is already a channel named {quoted(alike.name)} there. "
            "Choose another name or place, or use that one."
        )

    channel_id = new_id()
    with unique_name(name, "on that agent" if anchor_id else "in that group"):
        _SQL["InsertChannel"].run(
            conn,
            id=channel_id,
            name=name,
            folded_name=stored_fold(name),
            group_id=group_id,
            anchor_id=anchor_id,
            audience_id=audience_id,
            is_tree=is_tree,
            owner_id=owner_id,
            mandatory=request.mandatory_subscription,
            is_queue=request.queue,
            creator_id=caller.owner_id,
        )
    if not is_tree:
        channel_members.add(conn, channel_id, joining)
    if request.mandatory_subscription:
        sweep_set.reconcile_cursors(conn, channel_id, joining)
    events.record(conn, "channel_changed", channel_id)
    return channel_reads.load(conn, caller, channel_id)


def reparent_channel(
    conn: Connection, caller: Caller, request: comms_pb2.ReparentChannelRequest
) -> comms_pb2.Channel:
    channel = channel_access.require_participation(conn, caller, request.channel_id, lock=True)
    channel_access.check_may_change(caller, channel, "place")
    anchor_id = accounts.own_agent_id(conn, caller, request.new_parent_agent_handle)
    if channel.purpose != "ordinary":
        raise InvalidArgument(f"A {channel.purpose} channel cannot be moved. Create a new channel.")
    if channel.group_id:
        raise InvalidArgument("A channel in a group cannot be moved. Create one on the agent.")
    if channel.is_tree and not anchor_id:
        raise InvalidArgument("A TREE channel needs an anchor. Set new_parent_agent_handle.")
    if anchor_id == channel.anchor_id:
        return channel_reads.load(conn, caller, channel.id)

    with unique_name(channel.name, "on that agent"):
        _SQL["SetAnchor"].run(
            conn,
            id=channel.id,
            anchor_id=anchor_id,
            audience_id=caller.owner_id if anchor_id else None,
        )
    events.record(conn, "channel_changed", channel.id, old_anchor_id=channel.anchor_id)
    moved = channel_reads.load(conn, caller, channel.id)
    access.narrow_access(conn)
    return moved


def set_policy(
    conn: Connection, caller: Caller, request: comms_pb2.SetChannelPolicyRequest
) -> comms_pb2.Channel:
    channel = channel_access.require_participation(conn, caller, request.channel_id, lock=True)
    if channel.purpose != "ordinary":
        raise InvalidArgument(
            f"The policy of a {channel.purpose} channel is fixed. Create a new channel."
        )
    channel_access.check_may_change(caller, channel, "policy")
    # Or an agent could make itself the owner, and so put itself beyond its person's removal.
    if channel.owner_id not in (None, caller.id) and caller.id != _SQL["PersonBehind"].value(
        conn, id=channel.owner_id
    ):
        raise NotFound("Only the owner of this channel may change its policy. Ask the owner.")
    check_policy(request, is_tree=channel.is_tree)
    owner_id = None
    if typed := request.owner_handle:
        owner_id = accounts.resolve_members(conn, caller, [typed])[typed].id
        if not channel_members.participants_among(conn, channel.id, [owner_id]):
            raise owner_is_no_member(request)

    mandatory = request.mandatory_subscription
    if (owner_id, mandatory) != (channel.owner_id, channel.mandatory):
        _SQL["SetPolicy"].run(conn, id=channel.id, owner_id=owner_id, mandatory=mandatory)
        events.record(conn, "channel_changed", channel.id)
    changed = channel_reads.load(conn, caller, channel.id)
    if mandatory != channel.mandatory:
        agent_ids = _SQL["AgentMembers"].column(conn, id=channel.id)
        sweep_set.reconcile_cursors(conn, channel.id, agent_ids)
    return changed


def update_channel(
    conn: Connection, caller: Caller, request: comms_pb2.UpdateChannelRequest, limits: Limits
) -> comms_pb2.Channel:
    is_renamed = request.HasField("name")
    name = clean_place_name(request.name, "channel name", limits) if is_renamed else None
    channel = channel_access.require_participation(conn, caller, request.channel_id, lock=True)
    if channel.purpose != "ordinary":
        raise InvalidArgument(f"A {channel.purpose} channel cannot be renamed or archived.")
    channel_access.check_may_change(caller, channel, "name or state")
    if not channel.is_kept_by(caller):
        channel_access.check_may_moderate(caller, channel, "rename or archive it")
    place = channel.anchor_id, channel.group_id
    alike = name and channel_names.look_alike(conn, caller, name, *place)
    if alike and alike.id != channel.id:
        raise AlreadyExists(
            f"There is already a channel named {quoted(alike.name)} there. Choose another name."
        )
    with unique_name(name := name or channel.name, "there"):
        if _SQL["UpdateChannel"].run(
            conn,
            id=channel.id,
            name=name,
            folded_name=stored_fold(name),
            is_archived=request.archived if request.HasField("archived") else None,
        ):
            events.record(conn, "channel_changed", channel.id)
    return channel_reads.load(conn, caller, channel.id)


def _check_shape(request: comms_pb2.CreateChannelRequest, *, is_tree: bool) -> None:
    if request.kind != comms_pb2.CHANNEL_KIND_CHANNEL:
        raise InvalidArgument(
            f"A channel of kind {request.kind} cannot be created. Use CHANNEL, or OpenDM."
        )
    if request.membership_mode not in comms_pb2.ChannelMembershipMode.values():
        raise InvalidArgument(
            f"{request.membership_mode} is not a membership mode. Use EXPLICIT or TREE."
        )
    if request.group_id and request.parent_agent_handle:
        raise InvalidArgument(
            "A channel hangs in a group or on an agent, not both. "
            "Clear group_id or parent_agent_handle."
        )
    if is_tree and not request.parent_agent_handle:
        raise InvalidArgument("A TREE channel needs an anchor. Set parent_agent_handle.")
    if is_tree and request.member_handles:
        raise InvalidArgument(
            "A TREE channel takes its participants from the tree. Clear member_handles."
        )


@contextmanager
def unique_name(name: str, where: str) -> Iterator[None]:
    try:
        yield
    except IntegrityError as error:
        if not isinstance(error.orig, UniqueViolation):
            raise
        raise AlreadyExists(
            f"There is already a channel named {quoted(name)} {where}. "
            "Choose another name or place."
        ) from None
