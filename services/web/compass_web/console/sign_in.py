"""Signing in and out, and accepting an invite.

A link carries its code after the `#`, which no server, proxy or log is sent. The page spends it
only when its button is pressed, so a link preview does not.
"""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from compass_client import Client, CompassError, FailedPrecondition, NotFound, Unauthenticated
from compass_web.console import cookie
from compass_web.console.client_settings import client_settings
from compass_web.console.personal_key import holder_of
from compass_web.console.rendering import render
from compass_web.console.visit import client_of, go_to


def send_to_sign_in(request: Request) -> Response:
    response = RedirectResponse("/sign-in", 303)
    # What a script reads in the background is not where the person was going.
    if "workspace" in request.path_params and "text/html" in request.headers.get("accept", ""):
        cookie.remember_page(request, response)
    return response


async def _enter(request: Request) -> Response:
    identity = await client_of(request).whoami()
    if not identity.workspaces:
        raise NotFound("You are in no workspace. Ask an admin for an invite.")
    address = cookie.remembered_page(request)
    if not address.startswith(tuple(f"/w/{each.slug}/" for each in identity.workspaces)):
        address = f"/w/{identity.workspace_slug or identity.workspaces[0].slug}/"
    response = RedirectResponse(address, 303)
    cookie.forget_page(request, response)
    return response


async def _form(request: Request) -> Response:
    me = None
    with suppress(CompassError):
        me = (await client_of(request).whoami()).account
    return render("sign_in.html", me=me)


async def _sign_in(request: Request) -> Response:
    code = str((await request.form(max_files=0)).get("code", ""))
    # A whole link may have been pasted.
    return await _begin_session(request, code.rpartition("#")[2], go_to("/"))


async def _accept_as_new(request: Request) -> Response:
    api: Client = request.app.state.api
    form = await request.form(max_files=0)
    try:
        redeemed = await api.redeem_invite(
            str(form.get("code", "")), client_request_id=str(form.get("request_id", ""))
        )
    except FailedPrecondition:
        raise FailedPrecondition(
            "This invite is for somebody who has an account. Accept it with your key, below."
        ) from None
    person = api.with_key(redeemed.secret)
    welcome = render(
        "people/welcome.html",
        me=(await person.whoami()).account,
        workspace=redeemed.workspace_slug,
        settings=client_settings(request, redeemed.secret, redeemed.workspace_slug),
    )
    return await _begin_session(request, await person.create_sign_in_code(), welcome)


async def _accept_as_myself(request: Request) -> Response:
    form = await request.form(max_files=0)
    has_key = "key" in form
    person = (await holder_of(request, str(form["key"])))[0] if has_key else client_of(request)
    try:
        slug = (await person.redeem_invite(str(form.get("code", "")))).workspace_slug
    except NotFound:
        # A repeat after a lost answer finds the invite used, and the person in its workspace.
        slug = str(form.get("workspace", ""))
        if slug not in [each.slug for each in (await person.whoami()).workspaces]:
            raise
    response = go_to(f"/w/{slug}/")
    if has_key:
        await _begin_session(request, await person.create_sign_in_code(), response)
    return response


async def _begin_session(request: Request, code: str, response: Response) -> Response:
    api: Client = request.app.state.api
    session = await api.redeem_sign_in_code(code)
    await _end_session(request)
    key = cookie.SessionKey(session.key_id, session.secret)
    cookie.write(request, response, key, session.expires_at_unix_ms)
    return response


async def _sign_out(request: Request) -> Response:
    await _end_session(request)
    response = go_to("/sign-in")
    cookie.clear(request, response)
    return response


async def _end_session(request: Request) -> None:
    with suppress(Unauthenticated, NotFound):
        await client_of(request).revoke_key(cookie.read(request).id)


ROUTES = [
    Route("/", _enter),
    Route("/sign-in", _form),
    Route("/sign-in", _sign_in, methods=["POST"]),
    Route("/invite/new", _accept_as_new, methods=["POST"]),
    Route("/invite/existing", _accept_as_myself, methods=["POST"]),
    Route("/sign-out", _sign_out, methods=["POST"]),
]
