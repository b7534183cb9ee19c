"""How a webhook's URL and secret are stored: encrypted, unless they are from before the key."""

import base64
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from sqlalchemy import Connection

from compass_core.db.queries import AnyRow, id_array, load_queries
from compass_core.encryption import Keyring
from compass_core.public_addresses import Network
from compass_core.rules.webhook_urls import parse_url, refuse_forbidden_literal

_SQL = load_queries(__file__)


@dataclass(frozen=True, slots=True)
class Target:
    url: str = field(repr=False)
    secret: bytes = field(repr=False)

    @property
    def origin(self) -> str:
        return parse_url(self.url).origin

    @property
    def shown_secret(self) -> str:
        return f"whsec_{base64.b64encode(self.secret).decode()}"


def new_target(typed_url: str, allowed_networks: Iterable[Network]) -> Target:
    refuse_forbidden_literal(parse_url(typed_url), allowed_networks)
    return Target(typed_url.strip(), secrets.token_bytes(32))


def encrypt(target: Target, workspace_id: str, agent_id: str, keyring: Keyring) -> bytes:
    return keyring.encrypt(msgspec.msgpack.encode(target), _label(workspace_id, agent_id))


def read(row: AnyRow, keyring: Keyring) -> Target | None:
    """From a row of `webhooks`. None if no key fits."""
    if row.url:
        return Target(row.url, row.secret)
    plain = keyring.decrypt(row.encrypted, _label(row.tenant_id, row.agent_id))
    return None if plain is None else msgspec.msgpack.decode(plain, type=Target)


def is_under_first_key(row: AnyRow, keyring: Keyring) -> bool:
    label = _label(row.tenant_id, row.agent_id)
    return not row.url and keyring.is_under_first_key(row.encrypted, label)


def lock(conn: Connection, agent_ids: Iterable[str]) -> list[AnyRow]:
    return list(_SQL["LockTargets"].rows(conn, agent_ids=id_array(agent_ids)))


def store_encrypted(conn: Connection, row: AnyRow, target: Target, keyring: Keyring) -> None:
    encrypted = encrypt(target, row.tenant_id, row.agent_id, keyring)
    _SQL["StoreTarget"].run(
        conn, agent_id=row.agent_id, url="", origin="", secret=b"", encrypted=encrypted
    )


def store_plain(conn: Connection, row: AnyRow, target: Target) -> None:
    _SQL["StoreTarget"].run(
        conn,
        agent_id=row.agent_id,
        url=target.url,
        origin=target.origin,
        secret=target.secret,
        encrypted=None,
    )


def must_stay_plain(conn: Connection) -> bool:
    """Whether the release before still serves. Its API nodes are the last to go."""
    return bool(_SQL["ReleaseBeforeServes"].value(conn))


def _label(workspace_id: str, agent_id: str) -> str:
    return f"webhook/{workspace_id}/{agent_id}"
