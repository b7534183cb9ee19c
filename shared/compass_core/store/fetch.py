"""One batch for one agent, straight from the database."""

from typing import NamedTuple

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.mail.mailbox import Mailbox
from compass_core.mail.offers import Budget, MissingLetters, Offer, choose
from compass_core.mail.records import Letter, Place
from compass_core.store.access import Credential, authenticate
from compass_core.store.inboxes import load_inboxes, record_offers
from compass_core.store.letters import load_letters


class Fetched(NamedTuple):
    # As the key stands after the mail was read. None if it is no longer valid.
    caller: Caller | None
    offer: Offer | None = None
    backoff_seconds: float = 0
    is_busy: bool = False


def fetch(conn: Connection, caller: Caller, budget: Budget) -> Fetched:
    _, (inbox,) = load_inboxes(conn, [caller.id])
    # Afterwards, so that nothing routed after a revocation can be in the inbox.
    credential = Credential.of(caller)
    current = authenticate(conn, [credential]).get(credential)
    if current is None or current.workspace_id != caller.workspace_id:
        return Fetched(current)

    mailbox = Mailbox(budget)
    mailbox.load(inbox)
    want = mailbox.want()
    if want is None:
        return Fetched(current, None, inbox.backoff_seconds, mailbox.turn_open or mailbox.retrying)
    letters: dict[Place, Letter] = {}
    while True:
        try:
            offer = choose(want, letters.get)
            break
        except MissingLetters as missing:
            if not (loaded := load_letters(conn, missing.places)):
                raise
            letters |= loaded
    mailbox.hand_out(offer)
    record_offers(conn, [(caller.id, *mark) for mark in mailbox.offer_marks()])
    return Fetched(current, offer)
