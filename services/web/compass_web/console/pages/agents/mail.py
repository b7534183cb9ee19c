"""What an agent is owed, and what is parked for the person's agents."""

from contextlib import suppress

from starlette.responses import Response

from compass_client import NotFound
from compass_web.console.names import read_names
from compass_web.console.pages.channel_titles import read_titles
from compass_web.console.pages.paging import PAGE_SIZE, page_number, sheet
from compass_web.console.statuses import read_status
from compass_web.console.visit import Visit, action, page


async def _backlog(visit: Visit) -> Response:
    status = await read_status(visit.client, visit.path("id"))
    inbox = await visit.client.peek_inbox(status.name)
    channel_ids = (each.message.channel_id for each in inbox.deliveries)
    titles = await read_titles(visit, await read_names(visit), channel_ids)
    return visit.render("agents/backlog.html", status=status, inbox=inbox, titles=titles)


async def _parked(visit: Visit) -> Response:
    most = page_number(visit) * PAGE_SIZE + 1
    parked = sheet(visit, await visit.client.list_parked(visit.query("agent"), limit=most))
    channel_ids = (each.channel_id for each in parked.rows)
    titles = await read_titles(visit, await read_names(visit), channel_ids)
    return visit.render("agents/parked.html", parked=parked, titles=titles)


async def _retry(visit: Visit) -> Response:
    with suppress(NotFound):
        await visit.client.retry_parked(visit.field("agent"), visit.fields("message"))
        return visit.done("The message will be offered again.")
    return visit.done("That message is no longer parked.")


async def _discard(visit: Visit) -> Response:
    with suppress(NotFound):
        await visit.client.discard_parked(visit.field("agent"), visit.fields("message"))
        return visit.done("Discarded.")
    return visit.done("That message is no longer parked.")


ROUTES = [
    page("/agent/{id}/backlog", _backlog),
    page("/parked", _parked),
    action("/parked/retry", _retry),
    action("/parked/discard", _discard),
]
