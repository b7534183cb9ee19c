"""One-time codes, which turn a personal key into a browser's session key without showing it."""

from datetime import timedelta

from sqlalchemy import Connection

from compass.v1 import identity_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import load_queries
from compass_core.errors import NotFound, PermissionDenied
from compass_core.secrets import SIGN_IN_PREFIX, hash_secret, new_secret
from compass_core.store.base import keys

_SQL = load_queries(__file__)

_CODE_LIFETIME = timedelta(minutes=10)
_SESSION_LIFETIME = timedelta(days=7)


def create_code(conn: Connection, caller: Caller) -> pb.CreateSignInCodeResponse:
    keys.refuse_session(conn, caller, "make a sign-in link")
    code = new_secret(SIGN_IN_PREFIX)
    expires_at = _SQL["InsertSignInCode"].value(
        conn, code_hash=hash_secret(code), key_id=caller.key_id, lifetime=_CODE_LIFETIME
    )
    return pb.CreateSignInCodeResponse(code=code, expires_at_unix_ms=keys.unix_ms(expires_at))


def redeem_code(conn: Connection, caller: Caller | None, code: str) -> pb.RedeemSignInCodeResponse:
    if caller is not None and not caller.is_person:
        raise PermissionDenied("Signing in is for people. Send no key with the code.")
    key_id = _SQL["SpendSignInCode"].value(conn, code_hash=hash_secret(code))
    parent = key_id and _SQL["LockSigningKey"].first(conn, id=key_id, lifetime=_SESSION_LIFETIME)
    if not parent:
        raise NotFound(
            "This sign-in link is wrong, used or expired. Run `compass console` for a new one."
        )
    person_id, expires_at = parent
    key = keys.mint(conn, person_id, person_id, expires_at, parent_key_id=key_id)
    return pb.RedeemSignInCodeResponse(
        key_id=key.id, secret=key.secret, expires_at_unix_ms=keys.unix_ms(expires_at)
    )
