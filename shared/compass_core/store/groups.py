"""Groups of channels."""

from compass.v1 import comms_pb2
from compass_core.store.queries import AnyRow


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
