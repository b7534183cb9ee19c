"""Creating workspaces, and letting people into them."""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import Connection

from compass.v1 import comms_pb2, identity_pb2
from compass_core.caller import SYSTEM_ID, Caller
from compass_core.db.database import enter_workspace
from compass_core.db.queries import load_queries
from compass_core.errors import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
)
from compass_core.ids import new_id
from compass_core.rules.handles import check_new_handle, check_spelling
from compass_core.rules.names import check_label, quoted
from compass_core.secrets import hash_secret
from compass_core.settings import Limits
from compass_core.store.agents import agents
from compass_core.store.base import accounts, keys
from compass_core.store.base.identities import AgentIdentity
from compass_core.store.identity import invites, organizations, workspace_members

_SQL = load_queries(__file__)

_REPEAT_WITHIN = timedelta(minutes=10)
# With a used code, a guessed one would yield the key.
_SHORTEST_REQUEST_ID = 16


def bootstrap(conn: Connection, workspace_slug: str, admin_handle: str) -> str:
    """Create an organization, its workspace and their first admin, and return that admin's key."""
    limits = Limits()
    check_spelling(workspace_slug, "workspace name", limits)
    check_new_handle(admin_handle, limits)
    _found(conn, organizations.create(conn, workspace_slug, limits), workspace_slug)
    admin_id = _create_person(conn, admin_handle, admin_handle)
    workspace_members.admit(conn, admin_id, "owner")
    return keys.mint(conn, admin_id, admin_id).secret


def recover(conn: Connection, workspace_slug: str, handle: str, revoke_keys: bool) -> str:
    """For the operator: make a member an admin if they are none, and return a new key of theirs."""
    workspace_id = _SQL["FindWorkspace"].value(conn, slug=workspace_slug.strip().lower())
    if workspace_id is None:
        raise NotFound(f"There is no workspace {quoted(workspace_slug)}. Check its name.")
    enter_workspace(conn, workspace_id)
    user_id = workspace_members.ensure_admin(conn, handle)
    # An invite never yields a key to somebody who has one.
    invites.drop_invite_of(conn, user_id)
    if revoke_keys:
        keys.revoke_all(conn, user_id)
    return keys.mint(conn, user_id, user_id).secret


def create_workspace(
    conn: Connection, caller: Caller, request: identity_pb2.CreateWorkspaceRequest, limits: Limits
) -> identity_pb2.CreateWorkspaceResponse:
    check_spelling(request.slug, "workspace name", limits)
    current = _SQL["OrganizationOf"].value(conn, workspace_id=caller.workspace_id)
    default = request.slug if request.new_organization else current
    slug = request.organization.strip().lower() or default
    if caller.is_agent and (request.new_organization or slug != current):
        raise PermissionDenied(
            "An agent creates workspaces only in the organization of the one that it calls from."
        )
    if caller.is_agent and _SQL["WasSpawned"].value(conn, id=caller.id):
        raise PermissionDenied("A spawned agent stays in its workspace. Ask its owner.")
    if slug is None:
        raise NotFound("Workspace not found. Name an organization, or ask for a new one.")
    if request.new_organization:
        organization_id = organizations.create(conn, slug, limits)
    else:
        organization_id = organizations.hold_as_admin(conn, caller.owner_id, slug).id
    _found(conn, organization_id, request.slug)
    workspace_members.admit(conn, caller.owner_id, "owner")
    if caller.is_agent:
        agents.ensure_placed(conn, AgentIdentity(caller.id, caller.handle, caller.owner_id), limits)
        _SQL["GrantFounder"].run(conn, agent_id=caller.id, owner_id=caller.owner_id)
    return identity_pb2.CreateWorkspaceResponse(slug=request.slug, organization=slug)


def create_user(
    conn: Connection, caller: Caller, handle: str, display_name: str, limits: Limits
) -> tuple[comms_pb2.Account, str]:
    """Add a new person as a member, and return their account and invite code."""
    check_new_handle(handle, limits)
    check_label(display_name, "display name")
    user_id = _create_person(conn, handle, display_name)
    workspace_members.admit(conn, user_id, "member")
    return accounts.load(conn, user_id), invites.create_invite(conn, caller, user_id)


def redeem_invite(
    conn: Connection, caller: Caller | None, invite_code: str, client_request_id: str
) -> tuple[str, str]:
    """Return the invited user's first key (empty if the caller joined) and the workspace's slug."""
    if caller is not None and not caller.is_person:
        raise PermissionDenied("Only a person redeems an invite. An agent needs an admin's grant.")
    code_hash = hash_secret(invite_code)
    enter_workspace(conn, _SQL["InviteWorkspace"].value(conn, code_hash=code_hash))
    workspace_members.lock(conn)
    invite = _SQL["TakeInvite"].first(conn, code_hash=code_hash)
    key_id = _first_key_id(invite_code, client_request_id) if caller is None else None
    if invite is None:
        if key_id and (again := _yield_again(conn, key_id)):
            return again
        raise NotFound("The invite code is wrong, expired, revoked or used. Ask an admin for one.")
    if caller is None:
        if invite.user_id is None:
            raise FailedPrecondition(
                "This invite is for a person who has a key already. Redeem it with that key."
            )
        return keys.mint(conn, invite.user_id, invite.user_id, key_id=key_id).secret, invite.slug
    if not workspace_members.admit(conn, caller.id, "member"):
        raise AlreadyExists(
            f"You are already in the workspace {quoted(invite.slug)}. The invite is still good "
            "for somebody else."
        )
    if invite.user_id is not None:
        workspace_members.depart(conn, invite.workspace_id, invite.user_id)
    return "", invite.slug


def _first_key_id(invite_code: str, client_request_id: str) -> str | None:
    """Only a repeat arrives at the same id. Its zeros sort it before the person's later keys."""
    if not client_request_id:
        return None
    if len(client_request_id) < _SHORTEST_REQUEST_ID:
        raise InvalidArgument(
            f"This client_request_id could be guessed. "
            f"Give {_SHORTEST_REQUEST_ID} or more random characters, or none."
        )
    digest = hash_secret(f"{invite_code.strip()} {client_request_id}")
    return str(UUID(bytes=bytes(4) + digest[:12]))


def _yield_again(conn: Connection, key_id: str) -> tuple[str, str] | None:
    if (replaced := keys.replace_secret(conn, key_id, made_within=_REPEAT_WITHIN)) is None:
        return None
    user_id, secret = replaced
    slug = _SQL["FirstWorkspaceOf"].value(conn, user_id=user_id)
    return (secret, slug) if slug else None


def _found(conn: Connection, organization_id: str, slug: str) -> None:
    """Create an empty workspace and enter it."""
    workspace_id = new_id()
    if not _SQL["CreateWorkspace"].run(
        conn, organization_id=organization_id, workspace_id=workspace_id, slug=slug
    ):
        raise AlreadyExists(f"The workspace {quoted(slug)} already exists. Choose another name.")
    enter_workspace(conn, workspace_id)
    _SQL["FurnishWorkspace"].run(conn, system_id=SYSTEM_ID)


def _create_person(conn: Connection, handle: str, display_name: str) -> str:
    user_id = new_id()
    if not _SQL["CreatePerson"].run(conn, id=user_id, handle=handle, display_name=display_name):
        raise AlreadyExists(f"The user handle {quoted(handle)} is taken. Choose another.")
    return user_id
