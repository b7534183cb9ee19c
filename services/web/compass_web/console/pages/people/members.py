"""The people of a workspace, and for an admin its open invites."""

from starlette.responses import Response

from compass.names import fold
from compass.v1 import identity_pb2 as pb
from compass_web.console.pages.paging import PAGE_SIZE, sheet
from compass_web.console.visit import Visit, page


def _role_of(member: pb.Member) -> str:
    return pb.MemberRole.Name(member.role).removeprefix("MEMBER_ROLE_").capitalize()


async def _list(visit: Visit) -> Response:
    members = await visit.client.list_workspace_members()
    typed = fold(visit.query("q")).lstrip("@")
    found = [each for each in members if typed in each.handle or typed in fold(each.display_name)]
    return visit.render(
        "people/list.html",
        total=len(members),
        sheet=sheet(visit, found),
        role_of=_role_of,
        invites=(await visit.client.list_invites())[::-1] if visit.is_admin else [],
        most_invites=PAGE_SIZE,
    )


ROUTES = [page("/people", _list)]
