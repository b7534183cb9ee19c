"""Listing and revoking the invites that nobody has redeemed."""

from sqlalchemy import Connection

from compass.v1 import identity_pb2 as pb
from compass_core.caller import Caller
from compass_core.errors import NotFound
from compass_core.ids import parse_id
from compass_core.paging import Page, Paging
from compass_core.store import memberships
from compass_core.store.queries import load_queries

_SQL = load_queries(__file__)


def list_invites(conn: Connection, paging: Paging) -> Page[pb.Invite]:
    rows = _SQL["OpenInvites"].rows(conn, after=paging.after_id(), most=paging.most_rows)
    return paging.page(rows, lambda row: row.id, lambda row: pb.Invite(**row._asdict()))


def revoke_invite(conn: Connection, caller: Caller, invite_id: str) -> None:
    memberships.lock(conn)
    invite = _SQL["RevokeInvite"].first(conn, id=parse_id(invite_id))
    if invite is None:
        raise NotFound("Invite not found. It may have been used; list the invites and the members.")
    if invite.user_handle:
        # Nobody could ever get a key to that account, and it would keep its handle.
        memberships.remove(conn, caller, invite.user_handle)
