"""The roles of people, which are alike in a workspace and in an organization."""

from compass.v1 import identity_pb2 as pb
from compass_core.errors import InvalidArgument, PermissionDenied

ROLES = {
    "member": pb.MEMBER_ROLE_MEMBER,
    "admin": pb.MEMBER_ROLE_ADMIN,
    "owner": pb.MEMBER_ROLE_OWNER,
}


def role_name(role: int) -> str:
    for name, value in ROLES.items():
        if value == role:
            return name
    raise InvalidArgument(f"{role} is not a role. Use MEMBER, ADMIN or OWNER.")


def check_may_manage(own_role: str | None, place: str, *roles_touched: str) -> None:
    if own_role not in ("admin", "owner"):
        raise PermissionDenied(f"That needs an owner or admin of the {place}. Ask one.")
    if "owner" in roles_touched and own_role != "owner":
        raise PermissionDenied(f"Only an owner of the {place} makes or unmakes an owner. Ask one.")
