"""Finding and listing channels, in the form that they take on the wire."""

from collections.abc import Sequence

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import InvalidArgument
from compass_core.rules.paging import Page, Paging
from compass_core.settings import MIB
from compass_core.store.channels import channel_access, channel_names

_SQL = load_queries(__file__)

MOST_LISTED_MEMBERS = 5_000

# Clients accept 4 MiB by default, which a dozen full member lists would exceed.
_MOST_PAGE_BYTES = 3 * MIB


def load(conn: Connection, caller: Caller, channel_id: str) -> comms_pb2.Channel:
    (channel,) = load_many(conn, caller, [channel_id])
    return channel


def load_many(
    conn: Connection, caller: Caller, channel_ids: Sequence[str]
) -> list[comms_pb2.Channel]:
    """In one statement, sorted by id. It does not ask whether the caller sees them."""
    rows = _SQL["LoadChannels"].rows(
        conn, caller_id=caller.id, ids=id_array(channel_ids), most_listed=MOST_LISTED_MEMBERS
    )
    return [_to_channel(row) for row in rows]


def list_channels(
    conn: Connection,
    caller: Caller,
    paging: Paging,
    *,
    include_retired: bool = False,
    include_archived: bool = False,
) -> Page[comms_pb2.Channel]:
    ids = _SQL["VisibleChannels"].column(
        conn,
        caller_id=caller.id,
        after=paging.after_id(),
        most=paging.most_rows,
        retired_too=include_retired,
        archived_too=include_archived,
    )
    page: Page[str] = paging.page(ids, str, str)
    channels = load_many(conn, caller, page.items)
    if paging.size:
        size = 0
        for count, channel in enumerate(channels):
            size += channel.ByteSize()
            if size > _MOST_PAGE_BYTES:
                return Page(channels[:count], paging.token_after(channels[count - 1].id))
    return Page(channels, page.next_token)


def get_channel(
    conn: Connection, caller: Caller, request: comms_pb2.GetChannelRequest
) -> comms_pb2.Channel:
    if request.channel_id:
        return load(conn, caller, channel_access.require_sight(conn, caller, request.channel_id).id)
    if not request.name.strip():
        raise InvalidArgument("The request names no channel. Set channel_id or name.")
    return load(conn, caller, channel_names.find(conn, caller, request.name.strip()))


def _to_channel(row: AnyRow) -> comms_pb2.Channel:
    channel = comms_pb2.Channel(
        id=row.id,
        name=row.name,
        group_id=row.group_id,
        parent_agent_id=row.anchor_id,
        owner_account_id=row.owner_id,
        mandatory_subscription=row.mandatory,
        member_account_ids=row.member_ids,
        subscriber_account_ids=row.subscriber_ids,
        member_count=row.member_count,
        pinned_entries=row.pinned_entries,
        retired=row.purpose == "retired",
        queue=row.is_queue,
        archived=row.is_archived,
        private=row.is_private,
        has_rules=row.has_rules,
    )
    if row.owner_id:
        channel.post_policy = comms_pb2.CHANNEL_POST_POLICY_OWNER_ONLY
    if row.purpose == "dm":
        channel.kind = comms_pb2.CHANNEL_KIND_DM
    if row.is_tree:
        channel.membership_mode = comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE
    return channel
