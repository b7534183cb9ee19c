"""A waker encrypts the webhooks that were stored before the fleet had a key."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from compass_core.db.database import Database
from compass_core.db.errors import DatabaseTrouble
from compass_core.encryption import Keyring
from compass_core.observe.logs import RepeatedWarnings
from compass_core.settings import Settings
from compass_core.store.webhooks import stored_webhooks, webhook_targets

log = logging.getLogger(__name__)
_warnings = RepeatedWarnings(log)

_RETRY_SECONDS = 2


@contextmanager
def encrypting_stored(settings: Settings, database: Database) -> Iterator[None]:
    """In a thread, since it may have to wait for the end of a rolling upgrade."""
    stopped = threading.Event()
    if settings.encryption_keys:
        arguments = database, Keyring(settings.encryption_keys), stopped
        threading.Thread(target=_keep_trying, args=arguments, daemon=True).start()
    else:
        log.warning("COMPASS_ENCRYPTION_KEYS is not set, so only unencrypted webhooks are called")
    try:
        yield
    finally:
        stopped.set()


def _keep_trying(database: Database, keyring: Keyring, stopped: threading.Event) -> None:
    while not (_encrypted(database, keyring) or stopped.wait(_RETRY_SECONDS)):
        pass


def _encrypted(database: Database, keyring: Keyring) -> bool:
    try:
        with database.transaction(None) as conn:
            if webhook_targets.must_stay_plain(conn):
                return False
        tally = stored_webhooks.encrypt_plain(database, keyring)
    except DatabaseTrouble as error:
        _warnings.warn("could not encrypt the stored webhooks yet", error)
        return False
    log.info("every webhook is encrypted, %d of them just now", tally.changed)
    if tally.unreadable:
        log.warning(
            "no key in COMPASS_ENCRYPTION_KEYS fits %d webhooks: add theirs, or have their owners "
            "set them again",
            tally.unreadable,
        )
    return True
