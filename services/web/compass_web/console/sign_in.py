"""Signing in and out.

A link carries its code after the `#`, which no server, proxy or log is sent. The page spends it
only when its button is pressed, so a link preview does not.
"""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from compass_client import Client, NotFound, Unauthenticated
from compass_web.console import cookie
from compass_web.console.rendering import render
from compass_web.console.visit import client_of, go_to


async def _enter(request: Request) -> Response:
    identity = await client_of(request).whoami()
    if not identity.workspaces:
        raise NotFound("You are in no workspace. Ask an admin for an invite.")
    return RedirectResponse(f"/w/{identity.workspace_slug or identity.workspaces[0].slug}/", 303)


async def _form(_: Request) -> Response:
    return render("sign_in.html")


async def _sign_in(request: Request) -> Response:
    api: Client = request.app.state.api
    # A whole link may have been pasted.
    code = str((await request.form(max_files=0)).get("code", "")).rpartition("#")[2]
    session = await api.redeem_sign_in_code(code)
    await _end_session(request)
    response = go_to("/")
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
    Route("/sign-out", _sign_out, methods=["POST"]),
]
