"""Starting a direct message."""

from starlette.responses import Response

from compass.names import fold
from compass_web.console.names import kind_of, read_names
from compass_web.console.pages.channels.typed_names import addressable
from compass_web.console.pages.paging import sheet
from compass_web.console.visit import Visit, action, page


async def _choose(visit: Visit) -> Response:
    names, typed = await read_names(visit), fold(visit.query("q")).lstrip("@")
    found = [
        (names.of(each), kind_of(each), each)
        for each in addressable(visit, names)
        if typed in names.of(each) or typed in fold(each.display_name)
    ]
    return visit.render("channels/new_dm.html", sheet=sheet(visit, found))


async def _open(visit: Visit) -> Response:
    return visit.redirect(f"/channels/{(await visit.client.open_dm(visit.field('with'))).id}")


ROUTES = [page("/dms/new", _choose), action("/dms", _open)]
