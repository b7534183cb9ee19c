"""Making and revoking invites. A session may not invite, so the form brings the person's key."""

from contextlib import suppress
from urllib.parse import urlencode

from starlette.responses import Response

from compass.names import fold
from compass_client import InvalidArgument, NotFound
from compass_web.console.client_settings import origin_of
from compass_web.console.personal_key import holder_of
from compass_web.console.visit import Visit, action


async def _invite(visit: Visit) -> Response:
    is_new = visit.field("who") != "existing"
    handle = fold(visit.field("handle")).removeprefix("@") if is_new else ""
    if is_new and not handle:
        raise InvalidArgument("Give the new person a handle.")
    myself, account = await holder_of(visit.request, visit.field("key"))
    if account.id != visit.me.id:
        raise InvalidArgument(f"That key is somebody else's. Paste that of @{visit.me.handle}.")
    replaces = is_new and await _awaits_my_link(visit, handle)
    if replaces:
        code = await myself.reissue_invite(handle)
    elif is_new:
        name = visit.field("display_name").strip()
        code = (await myself.create_user(handle, display_name=name)).invite_code
    else:
        code = await myself.create_invite()
    link = f"{origin_of(visit.request)}/sign-in?{urlencode({'workspace': visit.workspace})}#{code}"
    return visit.render("people/new_invite.html", link=link, handle=handle, replaces=replaces)


async def _awaits_my_link(visit: Visit, handle: str) -> bool:
    """As after a lost answer. A link that another admin has sent must not end by accident."""
    members = await visit.client.list_workspace_members()
    return any(each.pending and each.handle == handle for each in members) and all(
        each.created_by_handle == visit.me.handle
        for each in await visit.client.list_invites()
        if each.user_handle == handle
    )


async def _revoke(visit: Visit) -> Response:
    with suppress(NotFound):
        await visit.client.revoke_invite(visit.field("invite"))
        return visit.done("The invite is revoked.")
    return visit.warn("That invite was revoked or used already. Check the list of members.")


ROUTES = [action("/people/invites", _invite), action("/people/invites/revoke", _revoke)]
