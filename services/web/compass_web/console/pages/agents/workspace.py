"""An agent's workspace: its home channel, and beside it how the agent is doing."""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass.v1.oversight_pb2 import (
    AGENT_STATE_OFFLINE,
    RECEIPT_STATE_PAUSED,
    ParkedMessage,
    PausedPost,
)
from compass_client import NotFound
from compass_web.console.names import presence_name, read_names
from compass_web.console.pages.agents.controls import agents_under
from compass_web.console.pages.agents.listings import keys_path
from compass_web.console.pages.agents.loops import channels_in, read_loops
from compass_web.console.pages.channel_titles import read_titles
from compass_web.console.pages.conversation.thread import read_conversation
from compass_web.console.statuses import Status, read_status
from compass_web.console.visit import Visit, page

_SHOWN = 10


async def _workspace(visit: Visit) -> Response:
    names = await read_names(visit)
    status = await read_status(visit.client, visit.path("id"))
    account = names.accounts.get(status.agent.agent_account_id)
    if account is None:
        return visit.render("agents/unseen.html", status=status, keys_path=keys_path)
    name, is_mine = names.of(account), account.agent.owner_user_id == visit.me.id
    subtree, loops = await asyncio.gather(
        visit.client.get_roster("subtree", vantage=name), read_loops(visit)
    )
    entry = next((e for e in subtree if e.agent_account_id == account.id), pb.RosterEntry())
    context: dict[str, Any] = {"channel": None, "panel": visit.query("panel")}
    # Somebody else's agent may be seen without its home channel.
    with suppress(NotFound):
        home = await visit.client.get_channel(account.agent.home_channel_id)
        if visit.me.id in home.member_account_ids:
            context = await read_conversation(visit, home)
    parked: list[ParkedMessage] = []
    inbox, has_no_key = None, False
    if is_mine:
        inbox, parked = await asyncio.gather(
            visit.client.peek_inbox(name, max_messages=_SHOWN),
            visit.client.list_parked(name, limit=_SHOWN),
        )
        if status.agent.state == AGENT_STATE_OFFLINE:
            has_no_key = not await visit.client.list_keys(name)
    its_loops = await _loops_around(visit, status, loops.found)
    channel_ids = [each.message.channel_id for each in inbox.deliveries] if inbox else []
    channel_ids += [each.channel_id for each in parked] + channels_in(its_loops)
    return visit.render(
        "agent_workspace.html",
        **context
        | {
            "account": account,
            "title": name,
            "names": names,
            "is_mine": is_mine,
            "status": status,
            "presence": presence_name(entry.presence),
            "note": entry.activity,
            "below": agents_under(names, account.id),
            "inbox": inbox,
            "parked": parked,
            "loops": its_loops,
            "titles": await read_titles(visit, names, channel_ids),
            "has_no_key": has_no_key,
            "keys_path": keys_path(account.handle),
        },
    )


async def _loops_around(
    visit: Visit, status: Status, loops: list[list[PausedPost]]
) -> list[list[PausedPost]]:
    """Those in which it wrote, and those whose posts it waits for without being owed them yet."""

    def wrote_in(posts: list[PausedPost]) -> bool:
        return any(each.author_account_id == status.agent.agent_account_id for each in posts)

    async def waits_for(posts: list[PausedPost]) -> bool:
        with suppress(NotFound):
            receipt = await visit.client.explain(posts[0].message_id, status.name)
            return receipt.state == RECEIPT_STATE_PAUSED
        return False

    shown = sorted(loops, key=wrote_in, reverse=True)[:_SHOWN]
    return [posts for posts in shown if wrote_in(posts) or await waits_for(posts)]


ROUTES = [page("/agent/{id}", _workspace)]
