"""One of the person's own agents: its keys, its grants and its suspension."""

import json
from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from compass.v1 import identity_pb2 as pb
from compass_client import InvalidArgument, NotFound
from compass_web.console.client_settings import client_settings, origin_of
from compass_web.console.pages.agents.listings import level_in
from compass_web.console.pages.paging import sheet
from compass_web.console.statuses import read_statuses
from compass_web.console.visit import Visit, action, page

_LIFETIMES = {
    "Never": None,
    "In 1 day": timedelta(days=1),
    "In 7 days": timedelta(days=7),
    "In 30 days": timedelta(days=30),
    "In 90 days": timedelta(days=90),
    "In 1 year": timedelta(days=365),
}
_RECENT_ACTIVITY = 10


def _mcp_configuration(visit: Visit, key: str) -> str:
    origin = origin_of(visit.request)
    server = {"type": "http", "url": f"{origin}/mcp", "headers": {"Authorization": f"Bearer {key}"}}
    return json.dumps({"mcpServers": {"compass": server}}, indent=2)


def _state(key: pb.Key) -> str:
    if key.revoked_at_unix_ms:
        return "Revoked"
    has_expired = 0 < key.expires_at_unix_ms <= datetime.now(UTC).timestamp() * 1_000
    return "Expired" if has_expired else "Active"


async def _own_agent(visit: Visit) -> pb.RegisteredAgent:
    handle = visit.path("handle").removeprefix("@")
    for agent in await visit.client.list_my_agents():
        if agent.handle == handle:
            return agent
    raise NotFound(f"You have no agent named {handle!r}. Yours are under My agents.")


async def _show(visit: Visit) -> Response:
    agent = await _own_agent(visit)
    keys = await visit.client.list_keys(agent.handle)
    keys.sort(key=lambda key: (_state(key) != "Active", -key.created_at_unix_ms))
    return visit.render(
        "agents/one.html",
        agent=agent,
        status=(await read_statuses(visit.client, [agent.account_id])).get(agent.account_id),
        level=level_in(agent, visit.workspace),
        keys=sheet(visit, [(key, _state(key)) for key in keys]),
        lifetimes=_LIFETIMES,
        activity=await visit.client.list_activity_page(agent.handle, page_size=_RECENT_ACTIVITY),
    )


async def _create_key(visit: Visit) -> Response:
    if visit.field("expires") not in _LIFETIMES:
        raise InvalidArgument("The key has no expiry. Choose one from the list.")
    lifetime = _LIFETIMES[visit.field("expires")]
    agent = await _own_agent(visit)
    key = await visit.client.create_key(
        agent.handle, expires_at=datetime.now(UTC) + lifetime if lifetime else None
    )
    return visit.render(
        "agents/new_key.html",
        agent=agent,
        level=level_in(agent, visit.workspace),
        secret=key.secret,
        settings=client_settings(visit.request, key.secret, visit.workspace),
        configuration=_mcp_configuration(visit, key.secret),
    )


async def _revoke_key(visit: Visit) -> Response:
    await visit.client.revoke_key(visit.field("key"))
    return visit.done("The key is revoked.")


async def _suspend(visit: Visit) -> Response:
    handle, suspended = visit.path("handle"), visit.field("suspended") == "yes"
    await visit.client.set_agent_suspended(handle, suspended)
    return visit.done(f"{handle} is {'suspended' if suspended else 'no longer suspended'}.")


ROUTES = [
    page("/agents/{handle}", _show),
    action("/agents/{handle}/keys", _create_key),
    action("/agents/{handle}/keys/revoke", _revoke_key),
    action("/agents/{handle}/suspension", _suspend),
]
