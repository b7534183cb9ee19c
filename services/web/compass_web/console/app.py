"""The console's routes, and how a failure is shown."""

import logging
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

import compass_client as sdk
from compass_web.console import live, sign_in
from compass_web.console.client_settings import ApiAddress
from compass_web.console.pages import routes as pages
from compass_web.console.protection import Protect
from compass_web.console.rendering import render
from compass_web.console.visit import EditConflict

log = logging.getLogger(__name__)

_STATUS: dict[type[Exception], int] = {
    sdk.InvalidArgument: 400,
    sdk.SettingsError: 400,
    sdk.Unauthenticated: 401,
    sdk.PermissionDenied: 403,
    sdk.NotFound: 404,
    sdk.AlreadyExists: 409,
    sdk.FailedPrecondition: 409,
    sdk.ResourceExhausted: 429,
    sdk.Unavailable: 503,
}
_HEADINGS = {403: "Not allowed", 404: "Not found", 503: "Compass is unavailable"}
_RETRY_SECONDS = 3


def console_app(api: sdk.Client, api_address: ApiAddress) -> Starlette:
    app = Starlette(
        routes=[
            *sign_in.ROUTES,
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
            Mount("/w/{workspace}", routes=[*live.ROUTES, *pages.ROUTES]),
        ],
        middleware=[Middleware(Protect)],
        exception_handlers={
            sdk.CompassError: _show_failure,
            HTTPException: _show_failure,
            EditConflict: _show_conflict,
        },
    )
    app.state.api, app.state.api_address = api, api_address
    return app


async def _show_conflict(_: Request, error: Exception) -> Response:
    assert isinstance(error, EditConflict)
    return JSONResponse({"text": str(error), "now": error.now}, 409)


async def _show_failure(request: Request, error: Exception) -> Response:
    status, text = _STATUS.get(type(error), 502), str(error)
    if isinstance(error, HTTPException):
        status = error.status_code
        text = "There is no such page." if status == 404 else error.detail
    elif isinstance(error, sdk.Unavailable):
        log.warning("%s", error)
        text = "Compass did not answer. Try again shortly."
    elif isinstance(error, sdk.SettingsError):
        status, text = 404, "There is no such workspace. Check the address."
    if request.method == "POST":
        return PlainTextResponse(text, status)
    if status == 401:
        return sign_in.send_to_sign_in(request)
    heading = _HEADINGS.get(status, "That did not work")
    visit = getattr(request.state, "visit", None)
    template = "error.html" if visit else "error_outside.html"
    response = render(template, status, visit=visit, heading=heading, text=text)
    if status == 503:
        # A tab that was opened during an outage has no stream to tell it of the end.
        response.headers["Refresh"] = str(_RETRY_SECONDS)
    return response
