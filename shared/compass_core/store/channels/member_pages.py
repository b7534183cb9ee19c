"""Paging through all the participants of a channel."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.rules.paging import Page, Paging
from compass_core.store.channels import channel_access
from compass_core.store.channels.channel_reads import MOST_LISTED_MEMBERS

_SQL = load_queries(__file__)


def list_members(
    conn: Connection, caller: Caller, request: comms_pb2.ListChannelMembersRequest
) -> Page[comms_pb2.ChannelMember]:
    channel = channel_access.require_sight(conn, caller, request.channel_id)
    size = min(request.page_size or MOST_LISTED_MEMBERS, MOST_LISTED_MEMBERS)
    paging = Paging("subtree" if channel.is_tree else "members", size, request.page_token)
    if channel.is_tree:
        rows = _SQL["DerivedMembers"].rows(
            conn,
            channel_id=channel.id,
            after=paging.after(),
            most=paging.most_rows,
            few=MOST_LISTED_MEMBERS,
        )
    else:
        rows = _SQL["StoredMembers"].rows(
            conn, channel_id=channel.id, after=paging.after_id(), most=paging.most_rows
        )
    return paging.page(
        rows,
        lambda row: row.sort_key,
        lambda row: comms_pb2.ChannelMember(account_id=row.account_id, subscribed=row.subscribed),
    )
