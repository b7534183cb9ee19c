"""The first page of a workspace."""

from starlette.responses import Response

from compass_web.console.visit import Visit, page


async def home(visit: Visit) -> Response:
    return visit.render("home.html")


ROUTES = [page("/", home)]
