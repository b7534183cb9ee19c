"""Groups of channels."""

from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, load_queries
from compass_core.errors import AlreadyExists, InvalidArgument, NotFound
from compass_core.ids import new_id, parse_id
from compass_core.rules.names import RESERVED_GROUPS, clean_place_name, quoted
from compass_core.settings import Limits
from compass_core.store.base import events

_SQL = load_queries(__file__)


class SeenGroup(NamedTuple):
    id: str
    name: str
    is_shared: bool


def create_group(
    conn: Connection, caller: Caller, request: comms_pb2.CreateChannelGroupRequest, limits: Limits
) -> comms_pb2.ChannelGroup:
    name = clean_place_name(request.name, "group name", limits)
    if "/" in name:
        raise InvalidArgument(
            f"The group name {quoted(name)} contains '/'. To nest groups, set parent_group_id."
        )
    if name in RESERVED_GROUPS:
        raise InvalidArgument(f"The group name {quoted(name)} is reserved. Choose another.")
    if request.visibility not in comms_pb2.ChannelGroupVisibility.values():
        raise InvalidArgument(f"{request.visibility} is not a visibility. Use OWNER or SHARED.")
    is_shared = request.visibility == comms_pb2.CHANNEL_GROUP_VISIBILITY_SHARED

    parent_id = None
    if request.parent_group_id:
        parent = require_usable(conn, caller, request.parent_group_id)
        if is_shared and not parent.is_shared:
            raise InvalidArgument(
                f"A SHARED group cannot be inside the OWNER group {quoted(parent.name)}. "
                "Make it OWNER, or choose a SHARED parent."
            )
        parent_id = parent.id
    group = _insert(conn, caller.owner_id, name, parent_id, is_shared=is_shared)
    if group is None:
        raise AlreadyExists(
            f"There is already a group named {quoted(name)} there. Choose another name or parent."
        )
    return group


def list_groups(conn: Connection, caller: Caller) -> list[comms_pb2.ChannelGroup]:
    return [to_group(row) for row in _SQL["VisibleGroups"].rows(conn, owner_id=caller.owner_id)]


def require_usable(conn: Connection, caller: Caller, typed_id: str) -> SeenGroup:
    """A group in which the caller may put a channel or another group."""
    row = _SQL["SeenGroup"].first(conn, caller_id=caller.id, id=parse_id(typed_id))
    if row is None or row.name in RESERVED_GROUPS:
        raise NotFound("Group not found. Use a SHARED group or one of your own, or none.")
    return SeenGroup(*row)


def reserved_group_id(conn: Connection, owner_id: str, name: str) -> str:
    """One of an owner's reserved groups, which is made when it is first needed."""
    if found := _SQL["ReservedGroup"].first(conn, owner_id=owner_id, name=name):
        return str(found.id)
    # A racing transaction may be the one that makes it.
    _insert(conn, owner_id, name, None, is_shared=False)
    return str(_SQL["ReservedGroup"].value(conn, owner_id=owner_id, name=name))


def to_group(row: AnyRow) -> comms_pb2.ChannelGroup:
    """From a `channel_groups` row."""
    return comms_pb2.ChannelGroup(
        id=row.id,
        name=row.name,
        parent_group_id=row.parent_id,
        owner_user_id=row.owner_id,
        visibility=comms_pb2.CHANNEL_GROUP_VISIBILITY_SHARED
        if row.is_shared
        else comms_pb2.CHANNEL_GROUP_VISIBILITY_OWNER,
    )


def _insert(
    conn: Connection, owner_id: str, name: str, parent_id: str | None, *, is_shared: bool
) -> comms_pb2.ChannelGroup | None:
    """None if the name is taken."""
    row = _SQL["InsertGroup"].first(
        conn, id=new_id(), name=name, parent_id=parent_id, owner_id=owner_id, is_shared=is_shared
    )
    if row is None:
        return None
    events.record(conn, "channel_group_changed", row.id)
    return to_group(row)
