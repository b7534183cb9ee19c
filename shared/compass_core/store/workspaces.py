"""Workspaces, and the people in them."""

from sqlalchemy import Connection

from compass.v1 import comms_pb2
from compass_core.caller import SYSTEM_ID, Caller
from compass_core.database import enter_workspace
from compass_core.errors import AlreadyExists, NotFound, PermissionDenied
from compass_core.handles import check_new_handle, check_spelling
from compass_core.ids import new_id
from compass_core.names import check_label, quoted
from compass_core.secrets import INVITE_PREFIX, hash_secret, new_secret
from compass_core.settings import Limits
from compass_core.store import accounts, events, keys
from compass_core.store.queries import load_queries

_SQL = load_queries(__file__)


def bootstrap(conn: Connection, workspace_slug: str, admin_handle: str) -> str:
    """Create an organization, its workspace and their first admin, and return that admin's key."""
    limits = Limits()
    check_spelling(workspace_slug, "workspace name", limits)
    check_new_handle(admin_handle, limits)
    workspace_id = new_id()
    if not _SQL["CreateWorkspace"].run(
        conn, organization_id=new_id(), workspace_id=workspace_id, slug=workspace_slug
    ):
        raise AlreadyExists(
            f"The workspace {quoted(workspace_slug)} already exists. Choose another name."
        )
    enter_workspace(conn, workspace_id)
    _SQL["FurnishWorkspace"].run(conn, system_id=SYSTEM_ID)
    admin_id = _create_person(conn, admin_handle, admin_handle)
    _admit(conn, admin_id, "owner")
    return keys.mint(conn, admin_id, admin_id).secret


def create_user(
    conn: Connection, handle: str, display_name: str, limits: Limits
) -> tuple[comms_pb2.Account, str]:
    """Add a new person as a member, and return their account and invite code."""
    check_new_handle(handle, limits)
    check_label(display_name, "display name")
    user_id = _create_person(conn, handle, display_name)
    _admit(conn, user_id, "member")
    code = new_secret(INVITE_PREFIX)
    _SQL["CreateInvite"].run(conn, code_hash=hash_secret(code), user_id=user_id)
    return accounts.load(conn, user_id), code


def redeem_invite(conn: Connection, caller: Caller | None, code: str) -> tuple[str, str]:
    """Return the invited user's first key (empty if the caller joined) and the workspace's slug."""
    if caller is not None and caller.is_agent:
        raise PermissionDenied("An agent cannot redeem an invite. Ask an admin for a grant.")
    invite = _SQL["TakeInvite"].first(conn, code_hash=hash_secret(code))
    if invite is None:
        raise NotFound("The invite code is wrong or was already used. Ask an admin for a new one.")
    if caller is None:
        return keys.mint(conn, invite.user_id, invite.user_id).secret, invite.slug
    enter_workspace(conn, invite.workspace_id)
    if not _admit(conn, caller.id, "member"):
        raise AlreadyExists(
            f"You are already in the workspace {quoted(invite.slug)}. The invite is still good: "
            "redeem it without a key to get the new user's first key."
        )
    return "", invite.slug


def _create_person(conn: Connection, handle: str, display_name: str) -> str:
    user_id = new_id()
    if not _SQL["CreatePerson"].run(conn, id=user_id, handle=handle, display_name=display_name):
        raise AlreadyExists(f"The user handle {quoted(handle)} is taken. Choose another.")
    return user_id


def _admit(conn: Connection, user_id: str, role: str) -> bool:
    """Make a person a member of the current workspace. False if they already are one."""
    if not _SQL["Admit"].value(conn, user_id=user_id, role=role):
        return False
    events.record(conn, "account_changed", user_id)
    return True
