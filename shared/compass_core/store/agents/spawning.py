"""Agents that start other agents.

A spawned agent answers to its spawner: it counts against the spawner's allowance and never has
more access. That link is kept apart from the tree, which any agent may rearrange.
"""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from compass.v1 import comms_pb2, identity_pb2
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import FailedPrecondition, InvalidArgument, ResourceExhausted
from compass_core.rules.names import quoted
from compass_core.settings import Limits
from compass_core.store.agents import agents
from compass_core.store.base import events, keys

_SQL = load_queries(__file__)

_DAY_MS = 86_400_000
_MOST_KEY_DAYS = 30
_EPOCH = datetime.fromtimestamp(0, UTC)
_STORED_LEVELS = {identity_pb2.GRANT_LEVEL_READ: "read", identity_pb2.GRANT_LEVEL_WRITE: "write"}


def spawn_agent(
    conn: Connection, caller: Caller, request: identity_pb2.SpawnAgentRequest, limits: Limits
) -> identity_pb2.SpawnAgentResponse:
    level = _STORED_LEVELS.get(request.level) if request.HasField("level") else "write"
    if level is None:
        raise InvalidArgument(f"A child cannot have the level {request.level}. Use READ or WRITE.")
    expires_at_ms = _expiry_ms(caller, request.expires_at_unix_ms)

    agents.lock_tree(conn, caller.owner_id)
    spawners = _SQL["Spawners"].rows(conn, id=caller.id)
    _check_room(spawners)
    wanted = comms_pb2.CreateAgentRequest(
        handle=request.handle,
        display_name=request.display_name,
        role=request.role,
        parent_handle=caller.handle,
    )
    child = agents.create_agent(conn, caller, wanted, limits)
    _SQL["RegisterSpawn"].run(conn, id=child.id, spawner_id=caller.id, level=level)
    _count(conn, spawners, 1)
    expires_at = _EPOCH + timedelta(milliseconds=expires_at_ms)
    key = keys.mint(conn, child.id, caller.owner_id, expires_at, workspace_id=caller.workspace_id)
    return identity_pb2.SpawnAgentResponse(
        account=child, key_id=key.id, secret=key.secret, expires_at_unix_ms=expires_at_ms
    )


def release(conn: Connection, agent_id: str, parent_id: str | None) -> None:
    """For an agent that is being retired and still has its grant.

    Its place in the allowances is freed, and those that it spawned answer to its own spawner, or
    if it has none to its parent.
    """
    leaving, *heirs = _SQL["Spawners"].rows(conn, id=agent_id)
    if heirs:
        _count(conn, heirs, -1)
    elif parent_id and leaving.live:
        above = _SQL["Spawners"].rows(conn, id=parent_id)
        # It may have been moved under an agent that it spawned, which cannot answer to itself.
        if all(each.id != agent_id for each in above):
            heirs = list(above)
            _count(conn, heirs, leaving.live)
    if leaving.live:
        heir_id = heirs[0].id if heirs else None
        for lowered_id in _SQL["PassOnSpawned"].column(conn, id=agent_id, heir_id=heir_id):
            events.record(conn, "account_changed", lowered_id)


def _count(conn: Connection, spawners: Sequence[AnyRow], change: int) -> None:
    _SQL["CountSpawned"].run(conn, ids=id_array(each.id for each in spawners), change=change)


def _check_room(spawners: Sequence[AnyRow]) -> None:
    for each in spawners:
        name = quoted(each.handle)
        if each.allowed is None and each is not spawners[-1]:
            continue  # A spawned agent needs no allowance of its own.
        if not each.requested:
            raise FailedPrecondition(
                f"{name} has no spawn allowance in this workspace. Ask its owner to set one."
            )
        if not each.allowed:
            raise FailedPrecondition(
                f"The spawn allowance of {name} is not approved. Ask a workspace admin."
            )
        if each.live >= each.allowed:
            raise ResourceExhausted(
                f"The spawn allowance of {name} is {each.allowed}, and {each.live} of the agents "
                "spawned under it are not retired. Retire one, or ask its owner for more."
            )


def _expiry_ms(caller: Caller, asked_ms: int) -> int:
    now_ms = int(time.time() * 1000)
    if asked_ms and not now_ms < asked_ms <= now_ms + _MOST_KEY_DAYS * _DAY_MS:
        raise InvalidArgument(
            f"The expiry {asked_ms} is not within the next {_MOST_KEY_DAYS} days. "
            "Give milliseconds since 1970, or 0 for a day from now."
        )
    wanted_ms = asked_ms or now_ms + _DAY_MS
    if caller.key_expires_at is None:
        return wanted_ms
    return min(wanted_ms, round(caller.key_expires_at * 1000))
