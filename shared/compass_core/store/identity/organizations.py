"""Organizations and their people. A role here counts in each workspace that its holder is in."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1 import identity_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.database import enter_workspace
from compass_core.db.queries import load_queries
from compass_core.errors import AlreadyExists, FailedPrecondition, NotFound
from compass_core.ids import new_id
from compass_core.rules.handles import check_spelling
from compass_core.rules.names import check_label, quoted
from compass_core.rules.paging import Page, Paging
from compass_core.rules.roles import ROLES, check_may_manage, role_name
from compass_core.settings import Limits
from compass_core.store.base import events, identities
from compass_core.store.identity import workspace_members

_SQL = load_queries(__file__)


class Standing(NamedTuple):
    """An organization, and somebody's role in it."""

    id: str
    role: str


def create(conn: Connection, slug: str, limits: Limits) -> str:
    check_spelling(slug, "organization name", limits)
    organization_id = new_id()
    if not _SQL["CreateOrganization"].run(conn, id=organization_id, slug=slug):
        raise AlreadyExists(f"The organization {quoted(slug)} already exists. Choose another name.")
    return organization_id


def hold_as_admin(conn: Connection, user_id: str, slug: str) -> Standing:
    standing = _hold(conn, user_id, slug)
    check_may_manage(standing.role, "organization")
    return standing


def list_mine(conn: Connection, caller: Caller, paging: Paging) -> Page[pb.Organization]:
    rows = _SQL["OrganizationsOf"].rows(
        conn, user_id=caller.id, after=paging.after(), most=paging.most_rows
    )
    return paging.page(
        rows, lambda row: row.slug, lambda row: pb.Organization(slug=row.slug, role=ROLES[row.role])
    )


def list_members(
    conn: Connection, caller: Caller, organization: str, paging: Paging
) -> Page[pb.Member]:
    rows = _SQL["OrganizationMembers"].rows(
        conn,
        id=_standing(conn, caller.id, organization).id,
        after=paging.after_id(),
        most=paging.most_rows,
    )
    return paging.page(rows, lambda row: row.id, workspace_members.to_member)


def set_role(conn: Connection, caller: Caller, request: pb.SetOrganizationRoleRequest) -> None:
    role = role_name(request.role)
    mine = hold_as_admin(conn, caller.id, request.organization)
    user_id, old_role = _member(conn, request.organization, request.handle)
    check_may_manage(mine.role, "organization", old_role, role)
    workspace_members.check_may_promote(conn, caller, old_role, role)
    if role == old_role:
        return
    _SQL["SetOrganizationRole"].run(conn, id=mine.id, user_id=user_id, role=role)
    _check_has_owner(conn, mine.id)
    for _ in _enter_workspaces(conn, mine.id, user_id):
        events.record(conn, "account_changed", user_id)
        workspace_members.check_has_admin(conn)


def remove(conn: Connection, caller: Caller, request: pb.RemoveOrganizationMemberRequest) -> None:
    mine = _hold(conn, caller.id, request.organization)
    is_leaving = identities.find_person(conn, request.handle) == caller.id
    if not is_leaving:
        check_may_manage(mine.role, "organization")
    user_id, role = _member(conn, request.organization, request.handle)
    if not is_leaving:
        check_may_manage(mine.role, "organization", role)
    _SQL["RemoveFromOrganization"].run(conn, id=mine.id, user_id=user_id)
    _check_has_owner(conn, mine.id)
    for workspace_id in _enter_workspaces(conn, mine.id, user_id):
        workspace_members.depart(conn, workspace_id, user_id)
        workspace_members.check_has_admin(conn)


def _standing(conn: Connection, user_id: str, slug: str) -> Standing:
    check_label(slug, "organization name")
    row = _SQL["Standing"].first(conn, user_id=user_id, slug=slug.strip().lower())
    if row is None:
        raise NotFound(f"You are in no organization named {quoted(slug)}. List yours to see them.")
    return Standing(*row)


def _hold(conn: Connection, user_id: str, slug: str) -> Standing:
    _SQL["LockOrganization"].run(conn, id=_standing(conn, user_id, slug).id)
    # Again, since the lock's last holder may have changed it.
    return _standing(conn, user_id, slug)


def _member(conn: Connection, slug: str, typed: str) -> tuple[str, str]:
    user_id = identities.find_person(conn, typed)
    row = _SQL["Standing"].first(conn, user_id=user_id, slug=slug.strip().lower())
    if row is None:
        raise workspace_members.no_such_member(typed)
    return user_id, row.role


def _enter_workspaces(conn: Connection, organization_id: str, user_id: str) -> Iterator[str]:
    for workspace_id in _SQL["WorkspacesOfMember"].column(
        conn, id=organization_id, user_id=user_id
    ):
        enter_workspace(conn, workspace_id)
        yield workspace_id


def _check_has_owner(conn: Connection, organization_id: str) -> None:
    if not _SQL["HasOwner"].value(conn, id=organization_id):
        raise FailedPrecondition(
            "The organization would lose its last owner. First promote a member who has a key."
        )
