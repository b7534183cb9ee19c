"""An agent's workspace: its home channel, and beside it how the agent is doing."""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from compass.v1 import comms_pb2 as pb
from compass_client import NotFound
from compass_web.console.names import presence_name, read_names
from compass_web.console.pages.conversation.thread import read_conversation
from compass_web.console.visit import Visit, action, page

_SHOWN = 10


async def _workspace(visit: Visit) -> Response:
    names = await read_names(visit)
    account = names.accounts.get(visit.path("id"))
    if account is None or not account.HasField("agent"):
        raise NotFound("There is no such agent here that you can see. It may have been retired.")
    name, is_mine = names.of(account), account.agent.owner_user_id == visit.me.id
    subtree = await visit.client.get_roster("subtree", vantage=name)
    entry = next((e for e in subtree if e.agent_account_id == account.id), pb.RosterEntry())
    context: dict[str, Any] = {"channel": None, "panel": visit.query("panel")}
    # Somebody else's agent may be seen without its home channel.
    with suppress(NotFound):
        home = await visit.client.get_channel(account.agent.home_channel_id)
        if visit.me.id in home.member_account_ids:
            context = await read_conversation(visit, home)
    if is_mine:
        inbox, parked = await asyncio.gather(
            visit.client.peek_inbox(name, max_messages=_SHOWN), visit.client.list_parked(name)
        )
        context.update(inbox=inbox, parked=parked[:_SHOWN])
    return visit.render(
        "agent_workspace.html",
        account=account,
        title=name,
        names=names,
        is_mine=is_mine,
        presence=presence_name(entry.presence),
        note=entry.activity,
        below=len(subtree) - 1,
        **context,
    )


async def _pause(visit: Visit) -> Response:
    paused = visit.field("paused") == "yes"
    changed = await visit.client.set_agent_paused(
        visit.field("agent"), paused, subtree=bool(visit.field("subtree"))
    )
    whom = f"@{visit.field('agent')}" if not visit.field("subtree") else f"{changed:,} in all"
    return visit.done(f"{'Paused' if paused else 'Resumed'} {whom}.")


async def _retry(visit: Visit) -> Response:
    await visit.client.retry_parked(visit.field("agent"), visit.fields("message"))
    return visit.done("The message will be offered again.")


async def _discard(visit: Visit) -> Response:
    await visit.client.discard_parked(visit.field("agent"), visit.fields("message"))
    return visit.done("Discarded.")


async def _open_dm(visit: Visit) -> Response:
    return visit.redirect(f"/channels/{(await visit.client.open_dm(visit.field('peer'))).id}")


ROUTES = [
    page("/agent/{id}", _workspace),
    action("/agent/pause", _pause),
    action("/parked/retry", _retry),
    action("/parked/discard", _discard),
    action("/direct", _open_dm),
]
