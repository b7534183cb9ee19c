"""Service keys. They belong to a workspace, so they outlast the admin who made them."""

from sqlalchemy import Connection

from compass.v1 import identity_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import NotFound
from compass_core.ids import new_id, parse_id
from compass_core.rules.handles import SERVICE_SUFFIX, check_spelling
from compass_core.rules.paging import Page, Paging
from compass_core.settings import Limits
from compass_core.store.base import access, keys

_SQL = load_queries(__file__)


def create_key(
    conn: Connection, caller: Caller, request: pb.CreateServiceKeyRequest, limits: Limits
) -> keys.NewKey:
    keys.refuse_session(conn, caller, "make a service key")
    name = request.name.removesuffix(SERVICE_SUFFIX)
    check_spelling(name, "service name", limits)
    expires_at = keys.expiry(request.expires_at_unix_ms)
    _SQL["CreateService"].run(conn, id=new_id(), handle=name + SERVICE_SUFFIX, name=name)
    service_id = _SQL["FindService"].value(conn, handle=name + SERVICE_SUFFIX)
    return keys.mint(conn, service_id, service_id, expires_at)


def list_keys(conn: Connection, paging: Paging) -> Page[pb.Key]:
    rows = _SQL["ServiceKeys"].rows(conn, after=paging.after_id(), most=paging.most_rows)
    return paging.page(rows, lambda row: row.id, keys.to_key)


def revoke_key(conn: Connection, caller: Caller, key_id: str) -> None:
    service_id = _SQL["RevokeServiceKey"].value(conn, id=parse_id(key_id))
    if service_id is None:
        raise NotFound("Key not found among this workspace's service keys. List them for its id.")
    access.revoke_access(conn, service_id, [caller.workspace_id])
