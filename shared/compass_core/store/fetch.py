"""One batch for one agent, straight from the database."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import NamedTuple, ParamSpec, TypeVar

from sqlalchemy import Connection

from compass_core.caller import Caller
from compass_core.mail.mailbox import Mailbox
from compass_core.mail.offers import NO_OFFER, Budget, MissingLetters, Offer, Want, choose
from compass_core.mail.records import Letter, Place
from compass_core.store import presence
from compass_core.store.access import Credential, authenticate
from compass_core.store.inboxes import load_inboxes, record_offers
from compass_core.store.letters import load_letters

P = ParamSpec("P")
T = TypeVar("T")

_REREADS = 5


class Fetched(NamedTuple):
    # As the key stands after the mail was read. None if it is no longer valid.
    caller: Caller | None
    offer: Offer = NO_OFFER
    pins: Offer = NO_OFFER
    backoff_seconds: float = 0
    is_busy: bool = False


def rereading(read: Callable[P, T]) -> Callable[P, T]:
    """Start again if retention removes a message between an inbox and its letters being read."""

    @wraps(read)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_REREADS):
            with suppress(MissingLetters):
                return read(*args, **kwargs)
        return read(*args, **kwargs)

    return attempt


@rereading
def fetch(conn: Connection, caller: Caller, budget: Budget, with_pins: bool) -> Fetched:
    _, (inbox,) = load_inboxes(conn, [caller.id], [caller.id] * with_pins)
    # Afterwards, so that nothing routed after a revocation can be in the inbox.
    credential = Credential.of(caller)
    current = authenticate(conn, [credential]).get(credential)
    if current is None or current.workspace_id != caller.workspace_id:
        return Fetched(current)

    mailbox = Mailbox(budget, wants_pins=with_pins)
    mailbox.load(inbox)
    if offer := load_and_choose(conn, mailbox.want_mail()):
        mailbox.hand_out(offer)
        record_offers(conn, [(caller.id, *mark) for mark in mailbox.offer_marks()])
    left = Budget(
        budget.messages - len(offer.steers.out) - len(offer.delivers.out),
        budget.bytes - offer.steers.size - offer.delivers.size,
    )
    pins = load_and_choose(conn, mailbox.want_pins(left, alone=not offer))
    presence.note_poll(conn, caller.id)
    is_busy = mailbox.turn_open or mailbox.retrying or mailbox.paused
    return Fetched(current, offer, pins, inbox.backoff_seconds, is_busy)


def load_and_choose(conn: Connection, want: Want | None) -> Offer:
    letters: dict[Place, Letter] = {}
    while want is not None:
        try:
            return choose(want, letters.get)
        except MissingLetters as missing:
            if not (loaded := load_letters(conn, missing.places)):
                raise
            letters |= loaded
    return NO_OFFER
