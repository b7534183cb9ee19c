"""One request of a signed-in person in one workspace, and the routes that are handed it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from compass.v1 import comms_pb2, identity_pb2
from compass_client import Client, NotFound
from compass_web.console import cookie
from compass_web.console.rendering import render

# Well above the largest message when it is percent-encoded, so that the API names its own limit.
_MOST_FIELD_BYTES = 32 * 1024 * 1024


def client_of(request: Request) -> Client:
    api: Client = request.app.state.api
    workspace = request.path_params.get("workspace", "")
    return api.with_key(cookie.read(request).secret, workspace=workspace)


def go_to(url: str) -> Response:
    """Answers a form. A real redirect would be followed by `fetch`, and then by the page again."""
    return Response(status_code=204, headers={"Compass-Location": url})


def _address(path: str, query: dict[str, object]) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return quote(path) + (f"?{given}" if given else "")


def _lines(text: str) -> list[str]:
    """A browser alters line breaks."""
    return text.strip().splitlines()


class EditConflict(Exception):
    """Somebody else has changed fields that the person changed too."""

    def __init__(self, now: dict[str, str]) -> None:
        theirs = (
            f"The {name.replace('_', ' ')} is now: {value or '(empty)'}"
            for name, value in now.items()
        )
        super().__init__(
            "This was changed while you were editing, so nothing was saved. "
            "Save again to replace that change with yours.\n\n" + "\n\n".join(theirs)
        )
        self.now = now


@dataclass(frozen=True)
class Visit:
    request: Request
    client: Client
    identity: identity_pb2.GetCurrentIdentityResponse
    form: FormData

    @property
    def me(self) -> comms_pb2.Account:
        return self.identity.account

    @property
    def is_admin(self) -> bool:
        return self.me.user.role == comms_pb2.USER_ROLE_ADMIN

    @property
    def workspace(self) -> str:
        return self.identity.workspace_slug

    def path(self, name: str) -> str:
        return str(self.request.path_params[name])

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def field(self, name: str) -> str:
        # Browsers send each line break as CRLF.
        return str(self.form.get(name, "")).replace("\r\n", "\n")

    def fields(self, name: str) -> list[str]:
        return [str(value) for value in self.form.getlist(name)]

    def uploads(self, name: str) -> list[UploadFile]:
        # A file field with nothing chosen sends a part with no name.
        parts = self.form.getlist(name)
        return [each for each in parts if isinstance(each, UploadFile) and each.filename]

    @property
    def request_id(self) -> str:
        """The same for each try at sending the same form."""
        return self.field("request_id")

    def edits(self, meaning: Callable[[str], object] = _lines, /, **stored: str) -> dict[str, str]:
        """The fields of a `data-edits` form that the person changed, given what is `stored` now.

        A save finds what the one before it stored, which has the same `meaning` if not spelling.
        """
        changed, theirs = {}, {}
        for name, now in stored.items():
            was, typed = self.field(f"was-{name}"), self.field(name)
            if typed != was:
                changed[name] = typed
                if meaning(now) not in (meaning(was), meaning(typed)):
                    theirs[name] = now
        if theirs:
            raise EditConflict(theirs)
        return changed

    def url(self, path: str, **query: object) -> str:
        """The address of a page of this workspace. Empty arguments are left out."""
        return _address(f"/w/{self.workspace}{path}", query)

    def here(self, **query: object) -> str:
        """The address of this page with another query."""
        return _address(self.request.url.path, query)

    def render(self, template: str, /, **context: object) -> Response:
        return render(template, visit=self, **context)

    def redirect(self, path: str, **query: object) -> Response:
        return go_to(self.url(path, **query))

    def done(self, toast: str = "") -> Response:
        """Answers a form: the page is read again in place, and shows the toast for a moment."""
        return Response(status_code=204, headers={"Compass-Toast": quote(toast)})

    def warn(self, toast: str) -> Response:
        """As `done`, with a toast that stands out and stays longer."""
        return Response(status_code=204, headers={"Compass-Warning": quote(toast)})


Handler = Callable[[Visit], Awaitable[Response]]


def page(path: str, handler: Handler) -> Route:
    return _route(path, handler, "GET")


def action(path: str, handler: Handler, *, files: int = 0) -> Route:
    """`files` is the most that a form may upload."""
    return _route(path, handler, "POST", files)


def _route(path: str, handler: Handler, method: str, files: int = 0) -> Route:
    async def endpoint(request: Request) -> Response:
        client = client_of(request)
        identity = await client.whoami()
        if not identity.workspace_slug:
            raise NotFound("There is no such workspace, or you are no longer in it.")
        async with request.form(max_files=files, max_part_size=_MOST_FIELD_BYTES) as form:
            request.state.visit = Visit(request, client, identity, form)
            return await handler(request.state.visit)

    return Route(path, endpoint, methods=[method])
