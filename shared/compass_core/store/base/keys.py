"""Minting, listing and revoking keys. A person manages their own and their agents', no others."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from compass.v1 import identity_pb2
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.errors import InvalidArgument, NotFound, PermissionDenied
from compass_core.ids import new_id, parse_id
from compass_core.rules.paging import Page, Paging
from compass_core.secrets import KEY_PREFIX, beginning, hash_secret, new_secret
from compass_core.store.base import access, identities

_SQL = load_queries(__file__)

_EPOCH = datetime.fromtimestamp(0, UTC)
_LATEST_EXPIRY_MS = datetime(9999, 1, 1, tzinfo=UTC).timestamp() * 1000


class NewKey(NamedTuple):
    id: str
    secret: str


def mint(
    conn: Connection,
    identity_id: str,
    owner_id: str,
    expires_at: datetime | None = None,
    *,
    workspace_id: str | None = None,
    parent_key_id: str | None = None,
    is_temporary: bool = False,
    key_id: str | None = None,
) -> NewKey:
    """With `workspace_id`, the key is good there alone. With a parent, it is a session key."""
    key = NewKey(key_id or new_id(), new_secret(KEY_PREFIX))
    _SQL["InsertKey"].run(
        conn,
        id=key.id,
        identity_id=identity_id,
        owner_id=owner_id,
        secret_hash=hash_secret(key.secret),
        prefix=beginning(key.secret),
        expires_at=expires_at,
        workspace_id=workspace_id,
        parent_key_id=parent_key_id,
        is_temporary=is_temporary,
    )
    return key


def replace_secret(
    conn: Connection, key_id: str, *, made_within: timedelta
) -> tuple[str, str] | None:
    """The holder's id and the new secret, unless the key is unknown, revoked or older."""
    secret = new_secret(KEY_PREFIX)
    holder_id = _SQL["ReplaceSecret"].value(
        conn, id=key_id, secret_hash=hash_secret(secret), prefix=beginning(secret), age=made_within
    )
    return (holder_id, secret) if holder_id else None


def expiry(expires_at_ms: int) -> datetime | None:
    if expires_at_ms and not time.time() * 1000 < expires_at_ms < _LATEST_EXPIRY_MS:
        raise InvalidArgument(
            f"The expiry {expires_at_ms} is not between now and the year 9999. "
            "Give milliseconds since 1970, or 0 for a key that never expires."
        )
    return _EPOCH + timedelta(milliseconds=expires_at_ms) if expires_at_ms else None


def refuse_session(conn: Connection, caller: Caller, action: str) -> None:
    """A session must not get a person's or a service's key, nor more rights for another's."""
    if _SQL["ParentOfKey"].value(conn, id=caller.key_id):
        raise PermissionDenied(f"A console session may not {action}. Use a personal key.")


def create_key(
    conn: Connection,
    caller: Caller,
    agent_handle: str,
    expires_at_unix_ms: int,
    temporary: bool = False,
) -> NewKey:
    expires_at = expiry(expires_at_unix_ms)
    if not agent_handle:
        refuse_session(conn, caller, "make a personal key")
    holder_id = identities.own_agent_id(conn, caller, agent_handle) if agent_handle else caller.id
    return mint(conn, holder_id, caller.id, expires_at, is_temporary=temporary)


def list_keys(
    conn: Connection, caller: Caller, agent_handle: str, paging: Paging
) -> Page[identity_pb2.Key]:
    query, whose = _SQL["KeysOfOwner"], caller.id
    if agent_handle:
        query, whose = _SQL["KeysOfAgent"], identities.own_agent_id(conn, caller, agent_handle)
    rows = query.rows(conn, whose=whose, after=paging.after_id(), most=paging.most_rows)
    return paging.page(rows, lambda row: row.id, to_key)


def revoke_key(conn: Connection, caller: Caller, key_id: str) -> None:
    key = _SQL["LockKey"].first(conn, id=parse_id(key_id))
    if key is None or key.owner_id != caller.id:
        raise NotFound("Key not found among yours and your agents'. List them to find its id.")
    if _SQL["RevokeKey"].run(conn, id=key.id):
        _SQL["RevokeSessionsOfKey"].run(conn, id=key.id)
        workspace_ids = identities.reachable_workspaces(conn, key.identity_id)
        access.revoke_access(conn, key.identity_id, workspace_ids)


def mark_used(conn: Connection, key_ids: Iterable[str]) -> None:
    _SQL["MarkKeysUsed"].run(conn, ids=id_array(key_ids))


def revoke_all(conn: Connection, identity_id: str) -> None:
    _SQL["RevokeKeysOf"].run(conn, identity_id=identity_id)
    access.revoke_access(conn, identity_id, identities.reachable_workspaces(conn, identity_id))


def to_key(row: AnyRow) -> identity_pb2.Key:
    return identity_pb2.Key(
        id=row.id,
        prefix=row.prefix,
        agent_handle=row.agent_handle,
        service_handle=row.service_handle,
        parent_key_id=row.parent_key_id,
        temporary=row.is_temporary,
        last_used_at_unix_ms=unix_ms(row.last_used_at),
        created_at_unix_ms=unix_ms(row.created_at),
        expires_at_unix_ms=unix_ms(row.expires_at),
        revoked_at_unix_ms=unix_ms(row.revoked_at),
    )


def unix_ms(moment: datetime | None) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1) if moment else 0
