"""Encrypts, or decrypts, the webhooks of a whole fleet. Each is safe to cut off and run again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from compass_core.db.database import Database
from compass_core.db.queries import AnyRow
from compass_core.encryption import Keyring
from compass_core.store.delivery.sweeps import FIRST_PAGE
from compass_core.store.webhooks import notifiers, wake_ups, webhook_targets
from compass_core.store.webhooks.webhook_targets import Target

_PAGE = 200


@dataclass(slots=True)
class Rewritten:
    changed: int = 0
    # Those that no key fits. They are left as they are.
    unreadable: int = 0


def encrypt_plain(database: Database, keyring: Keyring) -> Rewritten:
    store = partial(webhook_targets.store_encrypted, keyring=keyring)
    return _rewrite(database, keyring, lambda row: bool(row.url), store)


def encrypt_under_first_key(
    database: Database, keyring: Keyring, only: str | None = None
) -> Rewritten:
    """`only` names one workspace."""
    keyring.require_key()
    store = partial(webhook_targets.store_encrypted, keyring=keyring)

    def is_due(row: AnyRow) -> bool:
        return not webhook_targets.is_under_first_key(row, keyring)

    tally = _rewrite(database, keyring, is_due, store, only)
    with database.transaction(None) as conn:
        workspace_ids = [only] if only else notifiers.workspaces_with_notifiers(conn)
    store = partial(notifiers.store_encrypted, keyring=keyring)
    for workspace_id in workspace_ids:
        with database.transaction(workspace_id) as conn:
            _rewrite_rows(conn, notifiers.lock_all(conn), keyring, is_due, store, tally)
    return tally


def decrypt(database: Database, keyring: Keyring, only: str | None = None) -> Rewritten:
    return _rewrite(database, keyring, lambda row: not row.url, webhook_targets.store_plain, only)


def _rewrite(
    database: Database,
    keyring: Keyring,
    is_due: Callable[[AnyRow], bool],
    store: Callable[[Connection, AnyRow, Target], None],
    only: str | None = None,
) -> Rewritten:
    tally, after = Rewritten(), FIRST_PAGE
    while True:
        with database.transaction(None) as conn:
            page, after = wake_ups.webhook_page(conn, after, _PAGE)
        for workspace_id, agent_ids in page.items():
            if only not in (None, workspace_id):
                continue
            with database.transaction(workspace_id) as conn:
                rows = webhook_targets.lock(conn, agent_ids)
                _rewrite_rows(conn, rows, keyring, is_due, store, tally)
        if after == FIRST_PAGE:
            return tally


def _rewrite_rows(
    conn: Connection,
    rows: list[AnyRow],
    keyring: Keyring,
    is_due: Callable[[AnyRow], bool],
    store: Callable[[Connection, AnyRow, Target], None],
    tally: Rewritten,
) -> None:
    for row in rows:
        if (target := webhook_targets.read(row, keyring)) is None:
            tally.unreadable += 1
        elif is_due(row):
            store(conn, row, target)
            tally.changed += 1
