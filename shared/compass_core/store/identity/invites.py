"""Issuing, listing and revoking invites."""

from datetime import timedelta

from sqlalchemy import Connection

from compass.v1 import identity_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import FailedPrecondition, NotFound
from compass_core.ids import new_id, parse_id
from compass_core.rules.names import quoted
from compass_core.rules.paging import Page, Paging
from compass_core.rules.roles import check_may_manage
from compass_core.secrets import INVITE_PREFIX, beginning, hash_secret, new_secret
from compass_core.store.base import keys
from compass_core.store.identity import workspace_members

_SQL = load_queries(__file__)

_LIFETIME = timedelta(days=7)


def create_invite(conn: Connection, caller: Caller, user_id: str | None = None) -> str:
    """Without a new user to stand for, the code serves only a person who has a key."""
    keys.refuse_session(conn, caller, "invite anyone")
    code = new_secret(INVITE_PREFIX)
    _SQL["CreateInvite"].run(
        conn,
        id=new_id(),
        prefix=beginning(code),
        code_hash=hash_secret(code),
        user_id=user_id,
        created_by=caller.id,
        lifetime=_LIFETIME,
    )
    return code


def reissue_invite(conn: Connection, caller: Caller, handle: str) -> str:
    """The code yields that member's key, so the caller must hold every role that they do."""
    user_id = workspace_members.hold_to_manage(conn, caller, handle)
    invitee = _SQL["Invitee"].one(conn, user_id=user_id, caller_id=caller.id)
    if not invitee.pending:
        raise FailedPrecondition(
            f"{quoted(handle)} has had a key, and an invite yields only a first one. They can make "
            "another with `compass key create`, or the operator with `compass recover`."
        )
    if invitee.organization_role != "member":
        check_may_manage(invitee.callers_role, "organization", invitee.organization_role)
    drop_invite_of(conn, user_id)
    return create_invite(conn, caller, user_id)


def drop_invite_of(conn: Connection, user_id: str) -> None:
    _SQL["DropInviteOf"].run(conn, user_id=user_id)


def list_invites(conn: Connection, paging: Paging) -> Page[pb.Invite]:
    rows = _SQL["OpenInvites"].rows(conn, after=paging.after_id(), most=paging.most_rows)
    return paging.page(rows, lambda row: row.id, lambda row: pb.Invite(**row._asdict()))


def revoke_invite(conn: Connection, caller: Caller, invite_id: str) -> None:
    workspace_members.lock(conn)
    invite = _SQL["RevokeInvite"].first(conn, id=parse_id(invite_id))
    if invite is None:
        raise NotFound("Invite not found. It may have been used; list the invites and the members.")
    if invite.user_handle:
        # The account was made for this invite alone, and would keep its handle.
        workspace_members.remove(conn, caller, invite.user_handle)
