"""Finding and listing channels, in the form that they take on the wire."""

from collections.abc import Sequence

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument
from compass_core.rules.names import quoted, refuse_nul
from compass_core.rules.paging import Page, Paging
from compass_core.settings import MIB
from compass_core.store.base import accounts
from compass_core.store.channels import channel_access

_SQL = load_queries(__file__)

MOST_LISTED_MEMBERS = 5_000

# Clients accept 4 MiB by default, which a dozen full member lists would exceed.
_MOST_PAGE_BYTES = 3 * MIB
_MOST_CANDIDATES = 10
_DEEPEST_PATH = 16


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
    conn: Connection, caller: Caller, paging: Paging, *, include_retired: bool = False
) -> Page[comms_pb2.Channel]:
    ids = _SQL["VisibleChannels"].column(
        conn,
        caller_id=caller.id,
        after=paging.after_id(),
        most=paging.most_rows,
        retired_too=include_retired,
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
    return load(conn, caller, _id_by_name(conn, caller, request.name.strip()))


def _id_by_name(conn: Connection, caller: Caller, typed: str) -> str:
    """A name may itself hold `/` or `@`, so every way to read the text is tried."""
    refuse_nul(typed, "channel name")
    parts = typed.split("/", 2)
    name_by_anchor = {
        "/".join(parts[:cut]): "/".join(parts[cut:])
        for cut in range(1, len(parts))
        if typed.startswith("@")
    }
    anchors = accounts.look_up(conn, caller, name_by_anchor, agents_only=True)
    steps = typed.split("/", _DEEPEST_PATH)
    name_by_path = {"/".join(steps[:cut]): "/".join(steps[cut:]) for cut in range(1, len(steps))}
    candidates = _SQL["ChannelsByName"].rows(
        conn,
        caller_id=caller.id,
        name=typed,
        anchor_ids=id_array(anchor.id for anchor in anchors.values()),
        names_on_anchors=[name_by_anchor[handle] for handle in anchors],
        group_paths=list(name_by_path),
        names_in_groups=list(name_by_path.values()),
        most=_MOST_CANDIDATES + 1,
    )
    if not candidates:
        return _home_channel_id(conn, caller, typed)
    if name_by_path:  # A whole path beats one that it is only the end of.
        candidates = [row for row in candidates if row.full_name == typed] or candidates
    if len(candidates) > 1:
        listed = ", ".join(f"{row.full_name} ({row.id})" for row in candidates[:_MOST_CANDIDATES])
        more = " and more" if len(candidates) > _MOST_CANDIDATES else ""
        raise FailedPrecondition(
            f"The name {quoted(typed)} is ambiguous. Use the full name or id of one of: "
            f"{listed}{more}."
        )
    return str(candidates[0].id)


def _home_channel_id(conn: Connection, caller: Caller, typed: str) -> str:
    """`@agent` or `@owner/agent`, when no channel goes by that name."""
    agent = accounts.look_up(conn, caller, [typed], agents_only=True).get(typed)
    if agent is None or not typed.startswith("@"):
        raise channel_access.no_such_channel()
    home_id = accounts.load(conn, agent.id).agent.home_channel_id
    return channel_access.require_sight(conn, caller, home_id).id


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
    )
    if row.owner_id:
        channel.post_policy = comms_pb2.CHANNEL_POST_POLICY_OWNER_ONLY
    if row.purpose == "dm":
        channel.kind = comms_pb2.CHANNEL_KIND_DM
    if row.is_tree:
        channel.membership_mode = comms_pb2.CHANNEL_MEMBERSHIP_MODE_TREE
    return channel
