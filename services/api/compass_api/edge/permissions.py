"""Refuses what a key may never do, by the permission that each RPC declares in its proto."""

from compass.rpcs import RULES
from compass.v1 import options_pb2 as pb
from compass_core.caller import Caller, Level
from compass_core.errors import NotFound, PermissionDenied

AGENTS_OFF = "Agents are turned off here. The operator can set COMPASS_AGENTS_ENABLED=1."
NO_WORKSPACE = "Workspace not found. Check its name; an agent needs a grant from an admin there."
_NO_DEFAULT_WORKSPACE = (
    "Workspace not found: none was named, and this key does not reach a default one. Name one "
    "that it reaches; an agent needs a grant from an admin there."
)

OUTSIDE_WORKSPACES = {
    pb.PERMISSION_OPTIONAL_KEY,
    pb.PERMISSION_ANY_KEY,
    pb.PERMISSION_PERSON,
    pb.PERMISSION_PERSON_OR_WRITING_AGENT,
}


def authorise(
    caller: Caller, method: str, permission: "pb.Permission.ValueType | None" = None
) -> None:
    """It looks nothing up, so it reveals nothing."""
    permission = permission or RULES[method].permission
    if permission == pb.PERMISSION_UNSPECIFIED:
        raise PermissionDenied(f"Nobody may call {method}.")
    if permission == pb.PERMISSION_PERSON_OR_WRITING_AGENT:
        permission = pb.PERMISSION_WRITE if caller.is_agent else pb.PERMISSION_PERSON
    if permission not in OUTSIDE_WORKSPACES and caller.level is Level.NONE:
        raise NotFound(NO_WORKSPACE if caller.named_workspace else _NO_DEFAULT_WORKSPACE)
    if permission in (pb.PERMISSION_PERSON, pb.PERMISSION_MEMBER) and not caller.is_person:
        raise PermissionDenied(f"{method} is for people. Use a personal key.")
    if method == "CreateAgent" and caller.is_service:
        raise PermissionDenied("An agent belongs to a person, not a service. Use a personal key.")
    if permission == pb.PERMISSION_WRITING_AGENT:
        authorise(caller, method, pb.PERMISSION_AGENT)
        authorise(caller, method, pb.PERMISSION_WRITE)
    if permission == pb.PERMISSION_AGENT and not caller.is_agent:
        raise PermissionDenied(f"{method} needs an agent's key, and this one is not.")
    if permission == pb.PERMISSION_WRITE and caller.level < Level.WRITE:
        raise PermissionDenied(f"{method} needs a WRITE grant. Ask a workspace admin for one.")
    if permission == pb.PERMISSION_ADMIN and caller.level < Level.ADMIN:
        raise PermissionDenied(f"{method} needs the personal key of a workspace admin.")
