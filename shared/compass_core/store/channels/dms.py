"""Direct messages: one channel for each pair of accounts."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import SYSTEM_ID, Caller
from compass_core.db.queries import load_queries
from compass_core.errors import InvalidArgument
from compass_core.ids import new_id
from compass_core.rules.names import DM_GROUP, distinct_name, quoted
from compass_core.settings import Limits
from compass_core.store.base import accounts, events, sweep_set
from compass_core.store.channels import channel_members, channel_reads, groups

_SQL = load_queries(__file__)


def open_dm(
    conn: Connection, caller: Caller, request: comms_pb2.OpenDMRequest, limits: Limits
) -> comms_pb2.OpenDMResponse:
    typed = request.peer_handle
    peer = accounts.resolve_members(conn, caller, [typed])[typed]
    if peer.id == caller.id:
        raise InvalidArgument(f"{quoted(typed)} is you, and a DM takes two. Name someone else.")
    channel_id, created = ensure_dm(conn, caller, peer, limits)
    return comms_pb2.OpenDMResponse(
        channel=channel_reads.load(conn, caller, channel_id), created=created
    )


def notices_of(conn: Connection, user_id: str, handle: str) -> str:
    """A person's DM with `compass`. No agent is in it, so none is woken."""
    person = accounts.Named(user_id, handle, False, user_id)
    system = accounts.Named(SYSTEM_ID, "compass", False, SYSTEM_ID)
    return ensure_dm(conn, person, system, Limits())[0]


def ensure_dm(
    conn: Connection, caller: Caller | accounts.Named, peer: accounts.Named, limits: Limits
) -> tuple[str, bool]:
    """The id of the pair's DM, and whether it is new."""
    low_id, high_id = sorted((caller.id, peer.id))
    plain_name = "--".join(["dm", *sorted((caller.handle, peer.handle))])

    # Two pairs can have the same handles, and so want the same name.
    plain_name_fits = len(plain_name) <= limits.max_name_length
    while not (found := _SQL["DmOfPair"].first(conn, low_id=low_id, high_id=high_id)):
        channel_id = new_id()
        if _SQL["InsertDm"].run(
            conn,
            id=channel_id,
            name=plain_name if plain_name_fits else distinct_name(plain_name, channel_id, limits),
            group_id=groups.reserved_group_id(conn, caller.owner_id, DM_GROUP),
            low_id=low_id,
            high_id=high_id,
        ):
            joined = channel_members.add(
                conn, channel_id, channel_members.with_their_users([caller, peer])
            )
            sweep_set.reconcile_cursors(conn, channel_id, joined)
            events.record(conn, "channel_changed", channel_id)
            return channel_id, True
        plain_name_fits = False
    return found.id, False
