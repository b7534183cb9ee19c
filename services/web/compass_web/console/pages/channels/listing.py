"""All the channels that a person sees. It is the way back to an archived one."""

import asyncio

from starlette.responses import Response

from compass.names import fold, group_paths, without_sign
from compass_web.console.names import is_dm, read_names
from compass_web.console.pages.paging import sheet
from compass_web.console.visit import Visit, page


async def _list(visit: Visit) -> Response:
    archived, typed = bool(visit.query("archived")), fold(without_sign(visit.query("q")))
    channels, groups, names = await asyncio.gather(
        visit.client.list_channels(include_archived=archived, include_retired=archived),
        visit.client.list_groups(),
        read_names(visit),
    )
    homes = {each.agent.home_channel_id for each in names.accounts.values()}
    found = [
        each
        for each in channels
        if (each.archived or each.retired) == archived
        and (each.retired or not (is_dm(each) or each.id in homes))
        and typed in fold(names.of_channel(each))
    ]
    found.sort(key=lambda each: (fold(each.name), each.id))
    return visit.render(
        "channels/list.html",
        archived=archived,
        sheet=sheet(visit, found),
        names=names,
        spaces=group_paths(each for each in groups if each.visibility),
    )


ROUTES = [page("/channels", _list)]
