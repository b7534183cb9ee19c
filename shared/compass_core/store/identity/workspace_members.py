"""The people of a workspace: joining, roles and leaving.

Every change of role or removal first locks the organization, so two of them cannot each leave the
other's subject as the last admin.
"""

from sqlalchemy import Connection

from compass.v1 import identity_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, load_queries
from compass_core.errors import FailedPrecondition, NotFound
from compass_core.rules.names import quoted
from compass_core.rules.paging import Page, Paging
from compass_core.rules.roles import ROLES, check_may_manage, role_name
from compass_core.store.agents import agents
from compass_core.store.base import access, events, identities, keys, sweep_set
from compass_core.store.channels import channel_members

_SQL = load_queries(__file__)


def lock(conn: Connection) -> None:
    _SQL["LockOwnOrganization"].run(conn)


def admit(conn: Connection, user_id: str, role: str) -> bool:
    """Make a person a member of the current workspace. False if they already are one."""
    if not _SQL["Admit"].value(conn, user_id=user_id, role=role):
        return False
    # A grant that raced their removal must not come to life now.
    _SQL["DropGrantsOfOwner"].run(conn, user_id=user_id)
    events.record(conn, "account_changed", user_id)
    return True


def list_members(conn: Connection, paging: Paging) -> Page[pb.Member]:
    rows = _SQL["ListMembers"].rows(conn, after=paging.after(), most=paging.most_rows)
    return paging.page(rows, lambda row: row.handle, to_member)


def to_member(row: AnyRow) -> pb.Member:
    return pb.Member(
        account_id=row.id,
        handle=row.handle,
        display_name=row.display_name,
        role=ROLES[row.role],
        pending=row.pending,
    )


def no_such_member(typed: str) -> NotFound:
    return NotFound(f"No member was found for {quoted(typed)}. List the members to see who is.")


def set_role(conn: Connection, caller: Caller, request: pb.SetMemberRoleRequest) -> None:
    role = role_name(request.role)
    user_id, old_role = _hold(conn, request.handle)
    check_may_manage(_role(conn, caller.id), "workspace", old_role, role)
    check_may_promote(conn, caller, old_role, role)
    _store_role(conn, user_id, role)
    if (in_force := _role(conn, user_id)) != role:
        raise FailedPrecondition(
            f"{quoted(request.handle)} is an {in_force} of the organization, and so of this "
            "workspace. Change that role first."
        )
    check_has_admin(conn)


def check_may_promote(conn: Connection, caller: Caller, old_role: str, role: str) -> None:
    if ROLES[role] > ROLES[old_role]:
        keys.refuse_session(conn, caller, "promote anyone")


def hold_to_manage(conn: Connection, caller: Caller, typed: str) -> str:
    """The id of a member whose role in this workspace is not above the caller's."""
    user_id, role = _hold(conn, typed)
    if user_id != caller.id:
        check_may_manage(_role(conn, caller.id), "workspace", role)
    return user_id


def ensure_admin(conn: Connection, typed: str) -> str:
    user_id, role = _hold(conn, typed)
    if role == "member":
        _store_role(conn, user_id, "admin")
    return user_id


def leave(conn: Connection, caller: Caller) -> None:
    remove(conn, caller, caller.handle)


def remove(conn: Connection, caller: Caller, handle: str) -> None:
    depart(conn, caller.workspace_id, hold_to_manage(conn, caller, handle))
    check_has_admin(conn)


def depart(conn: Connection, workspace_id: str, user_id: str) -> None:
    """Take a person and their agents out of the current workspace. What they wrote stays."""
    agents.lock_tree(conn, user_id)
    _SQL["Depart"].run(conn, user_id=user_id)
    _SQL["LeaveOrganizationIfIdle"].run(conn, user_id=user_id)
    _SQL["ReleaseUnusedHandle"].run(conn, user_id=user_id)
    agent_ids = _SQL["DropGrantsOfOwner"].column(conn, user_id=user_id)
    for channel_id, account_ids in _SQL["ChannelsToLeave"].rows(conn, user_id=user_id):
        _SQL["DisownChannel"].run(conn, channel_id=channel_id, account_ids=account_ids)
        removed = channel_members.remove(conn, channel_id, account_ids)
        events.record(conn, "channel_changed", channel_id, removed_account_ids=removed)
        sweep_set.reconcile_cursors(conn, channel_id, removed)
    events.record(conn, "account_changed", user_id)
    access.revoke_many(conn, [user_id, *agent_ids], [workspace_id])


def check_has_admin(conn: Connection) -> None:
    """Call after a change, which the refusal rolls back."""
    workspace = _SQL["HasAdmin"].one(conn)
    if not workspace.has_admin:
        raise FailedPrecondition(
            f"The workspace {quoted(workspace.slug)} would lose its last admin. "
            "First promote another member who has a key."
        )


def _hold(conn: Connection, typed: str) -> tuple[str, str]:
    lock(conn)
    user_id = identities.find_person(conn, typed)
    if (role := _role(conn, user_id)) is None:
        raise no_such_member(typed)
    return user_id, role


def _role(conn: Connection, user_id: str) -> str | None:
    role: str | None = _SQL["RoleInForce"].value(conn, user_id=user_id)
    return role


def _store_role(conn: Connection, user_id: str, role: str) -> None:
    if _SQL["SetMemberRole"].run(conn, user_id=user_id, role=role):
        events.record(conn, "account_changed", user_id)
