"""A person's view of the webhooks that notify them."""

from collections.abc import Iterable

from sqlalchemy import Connection

from compass.v1 import notify_pb2 as pb
from compass_core.caller import Caller
from compass_core.db.queries import AnyRow, load_queries
from compass_core.encryption import Keyring
from compass_core.errors import InvalidArgument, NotFound, ResourceExhausted
from compass_core.ids import new_id, parse_id
from compass_core.public_addresses import Network
from compass_core.store.agents import agents
from compass_core.store.webhooks import webhook_targets, webhooks

_SQL = load_queries(__file__)

_MOST_OF_A_PERSON = 10
_KINDS = {
    value: name.removeprefix("OCCASION_").lower() for name, value in pb.Occasion.items() if value
}


def add_notifier(
    conn: Connection,
    caller: Caller,
    request: pb.AddNotifierRequest,
    allowed_networks: Iterable[Network],
    keyring: Keyring,
) -> pb.AddNotifierResponse:
    target = webhook_targets.new_target(request.url, allowed_networks)
    if not _KINDS.keys() >= set(request.occasions):
        raise InvalidArgument(f"An occasion is unknown. Use {', '.join(_KINDS.values())}.")
    agents.lock_tree(conn, caller.id)  # That is the person's own row.
    rows = _SQL["NotifiersOf"].rows(conn, user_id=caller.id)
    urls = {old.url: row.id for row in rows if (old := webhook_targets.read(row, keyring))}
    if target.url not in urls and len(rows) >= _MOST_OF_A_PERSON:
        raise ResourceExhausted(f"A person has at most {_MOST_OF_A_PERSON} notifiers. Remove one.")
    notifier_id = urls.get(target.url) or new_id()
    row = _SQL["SetNotifier"].one(
        conn,
        id=notifier_id,
        user_id=caller.id,
        kinds=[_KINDS[each] for each in sorted(set(request.occasions) or _KINDS)],
        encrypted=webhook_targets.encrypt(target, caller.workspace_id, notifier_id, keyring),
    )
    return pb.AddNotifierResponse(notifier=_to_notifier(row, keyring), secret=target.shown_secret)


def list_notifiers(conn: Connection, caller: Caller, keyring: Keyring) -> list[pb.Notifier]:
    return [_to_notifier(row, keyring) for row in _SQL["NotifiersOf"].rows(conn, user_id=caller.id)]


def remove_notifier(conn: Connection, caller: Caller, notifier_id: str) -> None:
    if not _SQL["RemoveNotifier"].value(conn, id=parse_id(notifier_id), user_id=caller.id):
        raise NotFound("Notifier not found among yours. List them for their ids.")


def workspaces_with_notifiers(conn: Connection) -> list[str]:
    return _SQL["WorkspacesWithNotifiers"].column(conn)


def lock_all(conn: Connection) -> list[AnyRow]:
    return list(_SQL["LockNotifiers"].rows(conn))


def store_encrypted(
    conn: Connection, row: AnyRow, target: webhook_targets.Target, keyring: Keyring
) -> None:
    encrypted = webhook_targets.encrypt(target, row.tenant_id, row.id, keyring)
    _SQL["StoreEncrypted"].run(conn, id=row.id, encrypted=encrypted)


def _to_notifier(row: AnyRow, keyring: Keyring) -> pb.Notifier:
    target = webhook_targets.read(row, keyring)
    return pb.Notifier(
        id=row.id,
        origin=target.origin if target else "",
        occasions=[value for value, kind in _KINDS.items() if kind in row.kinds],
        last_attempt=webhooks.last_attempt(row),
    )
